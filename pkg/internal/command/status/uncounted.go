package status

import (
	"cmp"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// uncounted returns the split of a workload that should have counts, and has none.
func uncounted(namespace, name, reason, message string) render.Split {
	return render.Split{GroupStatus: v1alpha1.GroupStatus{Namespace: namespace, Name: name, Reason: reason, Message: message}, Workload: name}
}

func invalidSplit(namespace, name string, fault error, message string) render.Split {
	if _, ok := errors.AsType[*spread.BadPolicy](fault); ok {
		return uncounted(namespace, name, v1alpha1.ReasonInvalidPolicy, message)
	}
	return uncounted(namespace, name, ReasonInvalidAnnotation, message)
}

// Held says which invalid policy keeps one of Berth's pods from being split. It is empty if none does.
func Held(sim *simulate.Simulator, pod *v1.Pod) string {
	bad := sim.Resolver.HeldBy(pod)
	if bad == nil || !sim.Splits(pod) {
		return ""
	}
	return fmt.Sprintf("%s in %s is not split, even by an annotation or another policy, while %v", sim.Resolver.WorkloadOf(pod), pod.Namespace, bad)
}

// unsplit returns the workloads whose rule is invalid, or is in a policy that the user may not list.
func unsplit(sim *simulate.Simulator, pods []*v1.Pod, policiesHidden bool) []render.Split {
	var splits []render.Split
	listed := sets.New[[2]string]()
	for _, pod := range pods {
		if !spread.IsLive(pod) || !sim.Splits(pod) {
			continue
		}
		w := sim.Resolver.WorkloadOf(pod)
		key := [2]string{pod.Namespace, w.String()}
		if listed.Has(key) {
			continue
		}
		group, err := sim.Resolver.GroupOf(pod)
		if group != nil {
			continue
		}
		switch held, said := Held(sim, pod), spread.ConditionOf(w.ReplicaSet, spread.ConditionBalanced); {
		case err != nil:
			splits = append(splits, uncounted(pod.Namespace, w.String(), ReasonInvalidAnnotation, spread.Invalid{Namespace: pod.Namespace, Workload: w, Err: err}.String()))
		case held != "":
			splits = append(splits, uncounted(pod.Namespace, w.String(), v1alpha1.ReasonInvalidPolicy, held))
		case policiesHidden && said != nil:
			splits = append(splits, uncounted(pod.Namespace, w.String(), said.Reason, said.Message))
		case policiesHidden && pod.Annotations[apis.AnnotationSlot] != "":
			splits = append(splits, uncounted(pod.Namespace, w.String(), ReasonUnknown, "its pods were placed by a split, and you may not list the policies or workloads that could ask for one"))
		default:
			continue
		}
		listed.Insert(key)
	}
	return splits
}

// podless returns the ReplicaSets and StatefulSets that a rule would split, and that have none of the pods that they want.
func podless(sim *simulate.Simulator, cluster *simulate.Cluster) []render.Split {
	havePods := sets.New[types.UID]()
	for _, pod := range cluster.Pods {
		if ref := spread.ControllerOf(pod); ref != nil && spread.IsLive(pod) {
			havePods.Insert(ref.UID)
		}
	}
	var splits []render.Split
	for _, obj := range cluster.Others {
		w, ok := workload.Of(obj)
		if !ok || (w.Kind != workload.ReplicaSet && w.Kind != workload.StatefulSet) || w.Replicas == 0 || w.GetDeletionTimestamp() != nil || havePods.Has(w.GetUID()) {
			continue
		}
		pod := w.Pod()
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, appsv1.SchemeGroupVersion.WithKind(w.Kind))}
		group, _ := sim.Resolver.GroupOf(pod)
		if group == nil || !sim.Splits(pod) {
			continue
		}
		owner := sim.Resolver.WorkloadOf(pod)
		refusal := cmp.Or(spread.ConditionOf(owner.ReplicaSet, appsv1.ReplicaSetReplicaFailure), &appsv1.ReplicaSetCondition{})
		cause := move.Cause{Kind: move.Missing, Detail: cmp.Or(refusal.Message, "none has been created")}
		split := uncounted(pod.Namespace, w.String(), cause.Reason(), cause.Message())
		split.Workload, split.Policy, split.TopologyKey = owner.String(), group.Rule.Policy, group.Rule.TopologyKey
		splits = append(splits, split)
	}
	return splits
}
