package live

import (
	"context"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// kind is a resource to list, and what it means for an answer to go without it.
type kind struct {
	name, without string
	namespaced    bool
	in            func(namespace string) *cache.ListWatch
}

type lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func namespaced[L runtime.Object, C lister[L]](name, without string, client func(string) C) kind {
	return kind{name, without, true, func(namespace string) *cache.ListWatch {
		return &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				return client(namespace).List(ctx, opts)
			},
			WatchFuncWithContext: client(namespace).Watch,
		}
	}}
}

func clusterWide[L runtime.Object](name, without string, client lister[L]) kind {
	k := namespaced(name, without, func(string) lister[L] { return client })
	k.namespaced = false
	return k
}

const imageEvidence = "imageevidence"

func (r *Reader) kinds(room bool) []kind {
	const (
		workloads = "those workloads and their annotations are unknown"
		volumes   = "answers about volumes may be wrong"
		devices   = "answers about devices may be wrong"
	)
	core, apps, batch, storage, resource := r.Client.CoreV1(), r.Client.AppsV1(), r.Client.BatchV1(), r.Client.StorageV1(), r.Client.ResourceV1()
	kinds := []kind{
		clusterWide("nodes", "nothing is known of nodes", core.Nodes()),
		{name: "namespaces", without: "selectors on namespaces see only their names", in: r.namespaces},
		clusterWide("runtimeclasses", "they all look missing", r.Client.NodeV1().RuntimeClasses()),
		clusterWide("schedulepolicies", "the splits that they ask for are unknown", r.policies),
		namespaced("namespacedschedulepolicies", "the splits that they ask for are unknown", r.policies.Namespaced),
		namespaced(imageEvidence, "only the pods that exist now tell where images run", r.evidence),
		namespaced("podmoves", "where pods are being moved to is unknown", r.moves),
		namespaced("pods", "no running pod is known", core.Pods),
		namespaced("serviceaccounts", "their pull secrets are unknown", core.ServiceAccounts),
		namespaced("deployments", workloads, apps.Deployments),
		namespaced("replicasets", workloads, apps.ReplicaSets),
		namespaced("statefulsets", workloads, apps.StatefulSets),
		namespaced("daemonsets", workloads, apps.DaemonSets),
		namespaced("jobs", workloads, batch.Jobs),
		namespaced("cronjobs", workloads, batch.CronJobs),
	}
	if !room {
		return kinds
	}
	return append(kinds,
		clusterWide("priorityclasses", "all pods have the same priority", r.Client.SchedulingV1().PriorityClasses()),
		namespaced("poddisruptionbudgets", "a preview may count moves that a budget forbids", r.Client.PolicyV1().PodDisruptionBudgets),
		namespaced("services", "replicas may be spread a little differently", core.Services),
		namespaced("persistentvolumeclaims", volumes, core.PersistentVolumeClaims),
		clusterWide("persistentvolumes", volumes, core.PersistentVolumes()),
		clusterWide("storageclasses", volumes, storage.StorageClasses()),
		clusterWide("csinodes", volumes, storage.CSINodes()),
		clusterWide("csidrivers", volumes, storage.CSIDrivers()),
		clusterWide("volumeattachments", volumes, storage.VolumeAttachments()),
		namespaced("csistoragecapacities", volumes, storage.CSIStorageCapacities),
		namespaced("resourceclaims", devices, resource.ResourceClaims),
		clusterWide("resourceslices", devices, resource.ResourceSlices()),
		clusterWide("devicetaintrules", devices, resource.DeviceTaintRules()),
		clusterWide("deviceclasses", devices, resource.DeviceClasses()),
	)
}

// namespaces lists all, or else the user's own, whose labels say whether Berth has its pods. That one cannot be watched.
func (r *Reader) namespaces(own string) *cache.ListWatch {
	client := r.Client.CoreV1().Namespaces()
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			all, err := client.List(ctx, opts)
			if apierrors.IsForbidden(err) && own != "" {
				if one, getErr := client.Get(ctx, own, metav1.GetOptions{}); getErr == nil {
					return &v1.NamespaceList{Items: []v1.Namespace{*one}}, nil
				}
			}
			return all, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			watcher, err := client.Watch(ctx, opts)
			if apierrors.IsForbidden(err) && own != "" {
				return watch.NewFake(), nil
			}
			return watcher, err
		},
	}
}
