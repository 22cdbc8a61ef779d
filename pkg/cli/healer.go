package cli

import (
	"errors"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/heal"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// newHealer is for a scheduler that has been built and not started. It returns nil if no profile checks images.
func newHealer(parts *wiring.Parts, file *configfile.Config, handle fwk.Handle) (*heal.Controller, error) {
	profiles := map[string]*image.Checks{}
	for _, p := range file.Profiles {
		if file.ChecksImages(p.SchedulerName) {
			profiles[p.SchedulerName] = parts.Checks(p.SchedulerName)
		}
	}
	restConfig := rest.CopyConfig(handle.KubeConfig())
	restConfig.Timeout = requestTimeout
	client, clientErr := kubernetes.NewForConfig(restConfig)
	records, recordsErr := evidence.NewClient(restConfig)
	moves, movesErr := history.NewClient(restConfig)
	if err := errors.Join(clientErr, recordsErr, movesErr); err != nil || len(profiles) == 0 {
		return nil, err
	}
	return heal.New(heal.Options{
		Informers: handle.SharedInformerFactory(), Ledger: parts.Evidence, Profiles: profiles, Namespace: ownNamespace(),
		Autoscaled: parts.Resolver.IsAutoscaled, Client: client, Records: records, Moves: moves, Events: handle.EventRecorder(), Clock: clock.RealClock{},
	}), nil
}
