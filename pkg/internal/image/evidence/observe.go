package evidence

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// PlatformOf returns the platform that a node's evidence holds for, or "" if the node is nil or states none.
func PlatformOf(node *v1.Node) string {
	if node == nil {
		return ""
	}
	return PlatformOfKind(platform.NodeOf(node))
}

// PlatformOfKind is PlatformOf for a kind of node.
func PlatformOfKind(node platform.Node) string {
	if p := node.Platform(); p.OS != "" && p.Arch != "" {
		return p.String()
	}
	return ""
}

// Mixed reports whether kinds of node differ in their platform.
func Mixed(kinds []platform.Node) bool {
	return slices.ContainsFunc(kinds, func(kind platform.Node) bool { return PlatformOfKind(kind) != PlatformOfKind(kinds[0]) })
}

// LedgerOf returns a ledger that observes the changes to a factory's pods. The factory must not have been started.
func LedgerOf(factory informers.SharedInformerFactory, clock clock.WithDelayedExecution) (*Ledger, error) {
	pods, nodes := factory.Core().V1().Pods(), factory.Core().V1().Nodes().Lister()
	lister := pods.Lister()
	var l *Ledger
	var due sync.Map
	l = NewLedger(Cluster{
		Pods: func(namespace string) []*v1.Pod {
			found, _ := lister.Pods(namespace).List(labels.Everything()) // Listers do not fail.
			return found
		},
		Node: func(name string) *v1.Node {
			node, _ := nodes.Get(name)
			return node
		},
		Later: func(pod *v1.Pod) {
			if _, already := due.LoadOrStore(pod.UID, true); !already {
				clock.AfterFunc(Steady/5, func() {
					due.Delete(pod.UID)
					if current, err := lister.Pods(pod.Namespace).Get(pod.Name); err == nil {
						l.Observe(current)
					}
				})
			}
		},
	}, clock)
	if pods.Informer().GetIndexer().GetIndexers()[cache.NamespaceIndex] == nil {
		if err := pods.Informer().AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}); err != nil {
			return nil, err
		}
	}
	return l, watch.Changes(pods.Informer(), func(_, pod *v1.Pod) {
		if pod != nil {
			l.Observe(pod)
		}
	})
}

// Follow has the ledger note where an image runs, beginning with the pods that there are. Of other images it notes only
// failures, and where they run once they have failed.
func (l *Ledger) Follow(key Key) {
	if l.Record(key) != nil || l.cluster.Pods == nil {
		return
	}
	l.edit(key, true, func(record) {})
	for _, pod := range l.cluster.Pods(key.Namespace) {
		if workload.Uses(pod, key.Image) {
			l.Observe(pod)
		}
	}
}

// ObserveAll observes every pod.
func (l *Ledger) ObserveAll() {
	for _, pod := range l.cluster.Pods(metav1.NamespaceAll) {
		l.Observe(pod)
	}
}

// Observe learns what a pod's status proves by itself.
func (l *Ledger) Observe(pod *v1.Pod) {
	ready, unsteady := 0, false
	for r := range Reports(pod, l.clock.Now()) {
		if (r.Sign == Ran || r.Sign == JustReady) && slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool { return c.Name == r.Container.Name }) {
			ready++
		}
		switch r.Sign {
		case JustReady:
			unsteady = unsteady || l.Record(Key{pod.Namespace, r.Image}) != nil
		case Ran:
			l.addRun(pod, r)
		case NoManifest:
			l.Fail(pod, r, v1alpha1.NoMatchingManifest)
		case BadFormat:
			l.Fail(pod, r, v1alpha1.ExecFormatError)
		default:
		}
	}
	if ready == len(pod.Spec.Containers) {
		l.addHistory(pod)
	}
	if unsteady && l.cluster.Later != nil {
		l.cluster.Later(pod)
	}
}

// nativeTo returns the platform of a pod's node, or "" if that may have run the pod by emulation.
func (l *Ledger) nativeTo(pod *v1.Pod) string {
	node := l.cluster.Node(pod.Spec.NodeName)
	if node == nil || node.Annotations[apis.AnnotationExtraPlatforms] != "" {
		return ""
	}
	return PlatformOf(node)
}

func (l *Ledger) addRun(pod *v1.Pod, r Report) {
	key := Key{pod.Namespace, r.Image}
	if l.Record(key) == nil {
		return
	}
	if p := l.nativeTo(pod); p != "" {
		run := v1alpha1.ImageSighting{Platform: p, Digest: r.Digest(), Pod: pod.Name, Node: pod.Spec.NodeName, Time: metav1.NewTime(r.Started)}
		if run.Time.IsZero() {
			run.Time = metav1.NewTime(l.now())
		}
		l.edit(key, false, func(rec record) { rec.addRun(run, programOf(pod, r.Container), lineageOf(pod)) })
	}
}

// Fail closes the platform of a pod's node to the image of one of its reports. It does not if the very same program
// is ready on that platform: the fault is then the node's, as with a damaged layer.
func (l *Ledger) Fail(pod *v1.Pod, r Report, reason v1alpha1.ImageFailureReason) {
	const longestName = 1024
	p := PlatformOf(l.cluster.Node(pod.Spec.NodeName))
	if p == "" || len(r.Image) > longestName {
		return
	}
	failure := v1alpha1.ImageFailure{
		ImageSighting: v1alpha1.ImageSighting{Platform: p, Digest: r.Digest(), Pod: pod.Name, Node: pod.Spec.NodeName, Time: metav1.NewTime(l.now())},
		Reason:        reason,
	}
	if own := programOf(pod, r.Container); reason != v1alpha1.NoMatchingManifest {
		failure.Command, failure.RuntimeClass = own.command, own.runtimeClass
		closed := l.Of(pod, r.Image, "").On(p).Standing == Closed
		if !closed && failure.Digest != "" && slices.Contains(l.ReadyOn(pod.Namespace, func(other *v1.Pod, o Report) bool {
			return other.UID != pod.UID && o.Image == r.Image && programOf(other, o.Container) == own && o.Digest() == failure.Digest
		}), p) {
			return
		}
	}
	l.edit(Key{pod.Namespace, r.Image}, true, func(rec record) { rec.addFailure(failure, pod.CreationTimestamp.Time) })
}

// ReadyOn returns the platforms on which a container that passes a test has run steadily, and does now.
func (l *Ledger) ReadyOn(namespace string, test func(*v1.Pod, Report) bool) []string {
	var platforms []string
	now := l.clock.Now()
	for _, pod := range l.cluster.Pods(namespace) {
		for r := range Reports(pod, now) {
			if r.Sign != Ran || now.Sub(r.Started) < Steady || !test(pod, r) {
				continue
			}
			if p := l.nativeTo(pod); p != "" && !slices.Contains(platforms, p) {
				platforms = append(platforms, p)
			}
		}
	}
	return platforms
}
