package dashboard

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/explain"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// askTimeout bounds the one request that explain makes, so that a page opens while the API server hangs.
const askTimeout = time.Second

// workloadName is a namespace, and Kind/name.
type workloadName struct {
	Namespace, Workload string
}

// named reads namespace/Kind/name.
func named(text string) workloadName {
	namespace, workload, _ := strings.Cut(text, "/")
	return workloadName{namespace, workload}
}

// Path is that of the workload's page, and in a file its id.
func (w workloadName) Path() string {
	kind, name, _ := strings.Cut(w.Workload, "/")
	return "workloads/" + url.PathEscape(w.Namespace) + "/" + url.PathEscape(kind) + "/" + url.PathEscape(name)
}

// workloadPage is all that is known of one workload.
type workloadPage struct {
	workloadName
	// Exists is false for one that is gone, whose moves may remain.
	Exists bool
	Splits []render.Split
	// Savings is nil if none of its pods has a node.
	Savings *savings.Workload
	Pods    []podRow
	Moves   []status.Move
	// Explanation, or on a hub InFleet, is nil if Unexplained says why.
	Explanation *explain.Result
	InFleet     *explain.HubResult
	Unexplained error
}

type podRow struct {
	Name, Member                       string
	State                              badge
	Node, CapacityType, Zone, Platform string
}

func (r *report) workload(ctx context.Context, name workloadName) *workloadPage {
	w := &workloadPage{workloadName: name}
	is := func(namespace, workload string) bool { return name == workloadName{namespace, workload} }
	for _, m := range r.Moves {
		if is(m.Namespace, m.Workload) {
			w.Moves = append(w.Moves, m)
		}
	}
	for _, split := range r.Status.Splits {
		if is(split.Namespace, split.Workload) {
			w.Splits = append(w.Splits, split)
		}
	}
	if i := slices.IndexFunc(r.Savings.Workloads, func(s savings.Workload) bool { return is(s.Namespace, s.Workload) }); i >= 0 {
		w.Savings = &r.Savings.Workloads[i]
	}
	if r.OnHub() {
		r.describeInFleet(ctx, w)
	} else if pods, exists := r.podsByWorkload()[name]; exists {
		for _, pod := range pods {
			w.Pods = append(w.Pods, r.rowOf(pod))
		}
		w.Exists = true
		w.Explanation, w.Unexplained = r.explain(ctx, name, pods)
	}
	// Those that need a look come first.
	fine := func(row podRow) bool { return row.State.Class == "good" }
	w.Pods = slices.Concat(slices.DeleteFunc(slices.Clone(w.Pods), fine), slices.DeleteFunc(w.Pods, func(row podRow) bool { return !fine(row) }))
	return w
}

// podsByWorkload files each pod under its topmost owner, and under the one that its split names, such as a CronJob's Job.
func (r *report) podsByWorkload() map[workloadName][]*v1.Pod {
	if r.pods != nil {
		return r.pods
	}
	r.pods, r.explainer = map[workloadName][]*v1.Pod{}, explain.New(r.sim, r.cluster)
	for _, family := range r.explainer.Families {
		top := workloadName{family.GetNamespace(), family.String()}
		if r.Namespace != "" && r.Namespace != top.Namespace {
			continue
		}
		r.pods[top] = append(r.pods[top], family.Pods...)
		for _, pod := range family.Pods {
			if own := (workloadName{pod.Namespace, r.sim.Resolver.WorkloadOf(pod).String()}); own != top {
				r.pods[own] = append(r.pods[own], pod)
			}
		}
	}
	return r.pods
}

func (r *report) explain(ctx context.Context, name workloadName, pods []*v1.Pod) (*explain.Result, error) {
	target := explain.Target{Namespace: name.Namespace, NamedItsNode: func(pod *v1.Pod) bool {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return r.NamedItsNode(ctx, pod)
	}}
	target.Kind, target.Name, _ = strings.Cut(name.Workload, "/")
	if _, err := explain.ParseKind(target.Kind); err != nil && len(pods) > 0 { // Its controller is of a kind that Berth does not read.
		target.Kind, target.Name = workload.Pod, pods[0].Name
	}
	result, err := r.explainer.Run(ctx, target, func(int, int) {})
	// Explain has taken its pod off its node, where the next answer must find it.
	for _, pod := range pods {
		if err != nil || pod.Name == result.Pod {
			err = cmp.Or(err, r.sim.Remove(ctx, pod), r.sim.Add(pod))
		}
	}
	return result, err
}

// sourceOf says where an image's platforms are known from, or why they are not.
func sourceOf(r image.Report) string {
	switch r.Source {
	case image.FromRegistry:
		return "its registry"
	case image.FromOverride:
		return "an override in Berth's configuration"
	default:
		r.Evidence = nil
		return r.String()
	}
}

func (r *report) rowOf(pod *v1.Pod) podRow {
	row := podRow{Name: pod.Name, Node: pod.Spec.NodeName}
	if info := r.sim.Node(pod.Spec.NodeName); info != nil {
		node := info.Node()
		row.CapacityType, row.Zone, row.Platform = nodelabel.Set(node.Labels).Get(apis.LabelCapacityType), node.Labels[v1.LabelTopologyZone], platform.NodeOf(node).Platform().String()
	}
	switch {
	case pod.DeletionTimestamp != nil:
		row.State = badge{"ring", "soft", "Terminating"}
	case pod.Spec.NodeName == "":
		row.State = caution("Pending")
	case spread.IsDetached(pod):
		row.State = busy("Being replaced")
	case podutil.IsPodReady(pod):
		row.State = good("Ready")
	case workload.Failing(pod):
		row.State = bad("Failing")
	default:
		row.State = caution("Not ready")
	}
	return row
}
