package rebalance

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// maxPatches keeps the renumbering of a large group from holding up a pass.
const maxPatches = 100

// numbers returns the number that each placed pod should carry. A pod keeps its own if that is one
// of its domain's first and no other pod has kept it.
func (g *group) numbers() map[*v1.Pod]spread.Number {
	numbers := make(map[*v1.Pod]spread.Number, len(g.Pods))
	for _, pod := range g.Outside {
		numbers[pod] = spread.NoSlot
	}
	for d, pods := range g.Placed {
		free := make(map[spread.Number]int, len(pods))
		for i := range pods {
			free[g.Layout.Number(d, i)]++
		}
		var rest []*v1.Pod
		for _, pod := range pods {
			if number := spread.NumberOf(pod); free[number] > 0 {
				free[number]--
				numbers[pod] = number
			} else {
				rest = append(rest, pod)
			}
		}
		slices.SortFunc(rest, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		for i := 0; len(rest) > 0; i++ {
			if number := g.Layout.Number(d, i); free[number] > 0 {
				free[number]--
				numbers[rest[0]], rest = number, rest[1:]
			}
		}
	}
	return numbers
}

// placedUnderAnotherRule reports whether a pod carries annotations that this rule would not have given it.
func (g *group) placedUnderAnotherRule() bool {
	for d, pods := range g.Placed {
		for _, pod := range pods {
			number := spread.NumberOf(pod)
			if owner, _, ok := g.Layout.Owner(int(number)); number != spread.NoSlot && !g.Rule.Discovered() && (!ok || owner != d) {
				return true
			}
			if number == spread.NoSlot && g.Layout.Number(d, len(pods)-1) != spread.NoSlot {
				return true
			}
		}
	}
	return slices.ContainsFunc(g.Outside, func(pod *v1.Pod) bool {
		return len(spread.NoSlot.Annotations(pod, g.args.SetDeletionCost)) > 0
	})
}

// renumber mends the annotations that steer a ReplicaSet's scale-down, where they disagree with the counts.
func (p *pass) renumber(ctx context.Context, g *group) {
	// While pods come and go the numbers have gaps, which the newcomers fill.
	if g.Workload.ReplicaSet == nil || g.Uncreated() != 0 || len(g.evicted) > 0 || g.awaitsScheduler() {
		return
	}
	if slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool { return g.patched[pod.UID] == pod.ResourceVersion }) {
		return
	}
	g.patched = map[types.UID]string{}
	for pod, number := range g.numbers() {
		changes := number.Annotations(pod, g.args.SetDeletionCost)
		if len(changes) == 0 || !p.splits(pod) {
			continue
		}
		p.patches++
		if p.patches > maxPatches {
			p.againAt(p.now)
			return
		}
		if err := p.annotate(ctx, pod, changes); err != nil {
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				klog.FromContext(ctx).Error(err, "Cannot renumber", "pod", klog.KObj(pod))
			}
			p.againAt(p.now.Add(retryInterval))
			return
		}
		g.patched[pod.UID] = pod.ResourceVersion
	}
}

// awaitsScheduler reports whether the group has a Pending pod that the scheduler has not given up on.
func (g *group) awaitsScheduler() bool {
	return slices.ContainsFunc(g.Pending, func(pod *v1.Pod) bool { return !isUnschedulable(pod) })
}

func (p *pass) annotate(ctx context.Context, pod *v1.Pod, changes map[string]string) error {
	var patch struct {
		Metadata struct {
			// ResourceVersion makes the patch fail if someone has set a deletion cost meanwhile.
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = pod.ResourceVersion, map[string]*string{}
	for key, value := range changes {
		patch.Metadata.Annotations[key] = &value
		if value == "" {
			patch.Metadata.Annotations[key] = nil
		}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = p.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}
