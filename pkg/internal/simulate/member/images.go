package member

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// Images looks images up once for all members.
type Images = configfile.Checkers

// NewImages returns the look-ups of a configuration's profiles.
func NewImages(file *configfile.Config, opts registry.Options) (*Images, error) {
	return file.Checkers(opts)
}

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
