// Package audit holds a cluster's workloads against its platforms.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Result is the answer. Its JSON form is a public interface.
type Result struct {
	// Platforms lists those of the cluster's nodes.
	Platforms []string   `json:"platforms"`
	Workloads []Workload `json:"workloads"`
	Move      *Move      `json:"move,omitempty"`
	Notes     []string   `json:"notes,omitempty"`
}

// Workload is one workload against the cluster.
type Workload struct {
	Namespace string         `json:"namespace"`
	Workload  string         `json:"workload"`
	Scheduler string         `json:"scheduler"`
	Pods      int            `json:"pods"`
	MilliCPU  int64          `json:"milliCPU"`
	Images    []image.Report `json:"images"`
	// RunsOn lists the cluster's platforms that, as far as is known, have a node that can run it.
	RunsOn []string `json:"runsOn"`
	// Known is false if the platforms of some image are not.
	Known bool `json:"known"`
	// AtRiskOn lists the platforms with a node that cannot run it, and that a new pod could land on.
	AtRiskOn []string `json:"atRiskOn"`
	// AtRiskWithoutBerth lists those on which only Berth's scheduler or webhook prevents that.
	AtRiskWithoutBerth []string `json:"atRiskWithoutBerth,omitempty"`
	// Misplaced lists its pods that are on such a node now.
	Misplaced []Misplaced `json:"misplaced"`
	// Nowhere says why no node could take a new pod of it, even an empty one. Unchecked says what could not be checked.
	Nowhere   string `json:"nowhere,omitempty"`
	Unchecked string `json:"unchecked,omitempty"`
	// Finding is the table's last column.
	Finding string `json:"finding"`

	images image.Images
	// provenOn lists the platforms on which nodes have shown that it runs.
	provenOn []string
	// placed is true if one of its pods has a node.
	placed bool
	// milliCPUOn holds what its pods request, by the name of their node.
	milliCPUOn map[string]int64
}

// Misplaced is a pod on a node that cannot run it.
type Misplaced struct {
	Pod     string   `json:"pod"`
	Node    string   `json:"node"`
	Reasons []string `json:"reasons"`
}

// revision is the pods of a workload that have the same images.
type revision struct {
	of *Workload
	// model is a pod such as the next one will be, and pods may be empty.
	model *v1.Pod
	pods  []*v1.Pod
	// bare is the next pod before Berth's webhook sees it. It is nil unless the revision is current.
	bare *v1.Pod
	// current is false for pods of an earlier template.
	current bool
	// constrained and adopted say what the webhook would do to the next pod.
	constrained, adopted bool
	// refusal is why the API server would not admit the next pod.
	refusal error
	// created holds the owners that were made up with the model.
	created []runtime.Object
}

// Run audits every workload in the copy. With a target it also says what could move to that platform.
func Run(ctx context.Context, sim *simulate.Simulator, cluster *simulate.Cluster, berthNamespace string, target *platform.Platform, progress func(done, total int)) (*Result, error) {
	byPlatform := map[string][]*simulate.NodeKind{}
	for _, kind := range sim.NodeKinds() {
		name := kind.Platform().String()
		byPlatform[name] = append(byPlatform[name], kind)
	}
	r := &Result{Platforms: sets.List(sets.KeySet(byPlatform)), Workloads: []Workload{}}
	workloads, revisions := gather(cluster, berthNamespace, sim.Config.Serves)
	models := make([]*v1.Pod, len(revisions))
	for i, rev := range revisions {
		models[i] = rev.model
		if err := sim.RecordOwners(rev.created); err != nil {
			return nil, err
		}
	}
	seen := schedulersOf(cluster.Pods)
	for i, images := range sim.CheckAll(ctx, models, progress) {
		rev := revisions[i]
		for _, pod := range rev.pods {
			if node := sim.Node(pod.Spec.NodeName); node != nil {
				if reasons := sim.CannotRun(pod, images, node.Node()); len(reasons) > 0 {
					rev.of.Misplaced = append(rev.of.Misplaced, Misplaced{pod.Name, pod.Spec.NodeName, reasons})
				}
			}
		}
		rev.of.Unchecked = cmp.Or(rev.of.Unchecked, rev.unchecked(sim, images))
		if !rev.current {
			continue
		}
		if name := rev.model.Spec.SchedulerName; !seen.Has(name) && !sim.Config.Serves(name) && rev.model.Spec.NodeName == "" {
			rev.of.Unchecked = cmp.Or(rev.of.Unchecked, fmt.Sprintf("its scheduler %q has placed no pod", name))
		}
		rev.of.images, rev.of.Images, rev.of.Known = images, images.Report(), images.Known() && sim.Checks(rev.model).Checker != nil
		var fit []fwk.NodeInfo
		for _, name := range r.Platforms {
			own, unfit := sim.Fit(rev.model, images, byPlatform[name])
			if len(own) > 0 {
				rev.of.RunsOn, fit = append(rev.of.RunsOn, name), append(fit, own...)
			}
			if len(images) > 0 && images.Proven(byPlatform[name][0].Node) {
				rev.of.provenOn = append(rev.of.provenOn, name)
			}
			rev.examine(klog.FromContext(ctx), sim, images, name, unfit)
		}
		if len(r.Platforms) > 0 {
			rev.of.Nowhere = rev.nowhere(ctx, sim, images, fit)
		}
	}
	for _, w := range workloads {
		w.Finding = w.finding()
		r.Workloads = append(r.Workloads, *w)
	}
	slices.SortFunc(r.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	if target != nil {
		r.Move = moveTo(*target, r.Workloads, sim.Nodes())
	}
	return r, nil
}

// schedulersOf returns the names that some scheduler is known to answer to.
func schedulersOf(pods []*v1.Pod) sets.Set[string] {
	seen := sets.New("", v1.DefaultSchedulerName)
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			seen.Insert(pod.Spec.SchedulerName)
		}
	}
	return seen
}

// gather returns the workloads that have pods or will make some, and their revisions.
func gather(cluster *simulate.Cluster, berthNamespace string, isBerth func(scheduler string) bool) ([]*Workload, []*revision) {
	admitter := simulate.NewAdmission(cluster)
	var revisions []*revision
	var workloads []*Workload
	byName := map[[2]string]*Workload{}
	for _, family := range simulate.Families(cluster.Objects()) {
		if len(family.Pods) == 0 && (family.Kind == workload.Pod || family.Kind == workload.Job) {
			continue
		}
		if pod, ok := family.Object.(*v1.Pod); ok && home.IsPlaceholder(pod) {
			continue
		}
		expansion := admitter.Expand(family.Workload)
		name, model := family.String(), expansion.Model
		// The pods of an operator's own kind are shown together, under their controller.
		if ref := metav1.GetControllerOfNoCopy(family); ref != nil && ref.Kind != "Node" && family.Kind == workload.Pod {
			name, model.Spec.NodeName = ref.Kind+"/"+ref.Name, ""
		}
		w := byName[[2]string{family.GetNamespace(), name}]
		first := w == nil
		if first {
			w = &Workload{Namespace: family.GetNamespace(), Workload: name, Scheduler: model.Spec.SchedulerName, RunsOn: []string{}, AtRiskOn: []string{}, Misplaced: []Misplaced{}, milliCPUOn: map[string]int64{}}
			workloads, byName[[2]string{w.Namespace, name}] = append(workloads, w), w
		}
		own, namespace := revisionsOf(w, family, model, first), admitter.Namespaces[w.Namespace]
		if admission.IsExempt(w.Namespace, berthNamespace) {
			namespace = nil
		}
		// A DaemonSet is constrained in its template or not at all.
		own[0].constrained = family.Kind != workload.DaemonSet && admission.Constrains(namespace, family.Workload)
		own[0].adopted = admission.Schedules(namespace, family.Workload)
		if first {
			own[0].bare = bare(own[0].model, family, isBerth)
			if !own[0].adopted {
				w.Scheduler = own[0].bare.Spec.SchedulerName
			}
		}
		if own[0].model == model {
			own[0].created = expansion.Created
		}
		if family.Kind != workload.Pod { // One that exists has been admitted.
			own[0].refusal = expansion.Refusal
		}
		revisions = append(revisions, own...)
	}
	return workloads, revisions
}

// revisionsOf returns first the revision of the next pod, and then those of the present ones.
func revisionsOf(w *Workload, family *simulate.Family, model *v1.Pod, current bool) []*revision {
	next := &revision{of: w, model: model, current: current}
	revisions := []*revision{next}
	byKey := map[string]*revision{}
	for _, pod := range family.Pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		w.Pods++
		w.placed = w.placed || pod.Spec.NodeName != ""
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		w.MilliCPU += requests.Cpu().MilliValue()
		w.milliCPUOn[pod.Spec.NodeName] += requests.Cpu().MilliValue()
		key := image.CacheKey(pod)
		if byKey[key] == nil {
			byKey[key] = &revision{of: w, model: pod}
			revisions = append(revisions, byKey[key])
		}
		byKey[key].pods = append(byKey[key].pods, pod)
	}
	// A pod shows what webhooks add to its template: sidecars, affinity and Berth's name. The newest stands for the next.
	if len(family.Pods) > 0 && family.Kind != workload.Pod && family.Kind != workload.DaemonSet {
		newest := slices.MaxFunc(family.Pods, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		if sameContainers(newest, model) {
			next.model = &v1.Pod{ObjectMeta: newest.ObjectMeta, Spec: newest.Spec}
			next.model.Spec.NodeName, w.Scheduler = model.Spec.NodeName, newest.Spec.SchedulerName
		}
	}
	return revisions
}

// sameContainers reports whether a pod has all of the model's containers, and so comes from the current template.
func sameContainers(pod, model *v1.Pod) bool {
	return !slices.ContainsFunc(model.Spec.Containers, func(want v1.Container) bool {
		return !slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool { return c.Name == want.Name && c.Image == want.Image })
	})
}
