package member

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// PodOf returns a pod of the workload, with the pull secrets of its ServiceAccount on the hub, which may be nil.
func PodOf(w workload.Workload, account *v1.ServiceAccount) *v1.Pod {
	var hub simulate.Cluster
	if account != nil {
		hub.Add(account)
	}
	pod := w.Pod()
	_ = simulate.NewAdmission(&hub).Admit(pod) // Whether a class exists is for each member to say.
	return pod
}
