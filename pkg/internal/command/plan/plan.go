// Package plan says where the pods of manifests would land.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

const (
	// maxPods is above the 150,000 pods of the largest supported cluster.
	maxPods = 200_000
	// hurryAbove is how many pods take some ten seconds to place in full on a large cluster.
	hurryAbove = 20_000
)

// Input is a question.
type Input struct {
	// Cluster is changed by the plan.
	Cluster   *simulate.Cluster
	Manifests []manifest.Object
	// PassedOver holds the rest of the files' objects.
	PassedOver []*metav1.PartialObjectMetadata
	Config     *configfile.Config
	Registry   registry.Options
	Progress   func(done, total int)
	// BerthNamespace is empty for the default.
	BerthNamespace string
	// Prices may be nil.
	Prices *price.List
}

// Result is the answer. Its JSON form is a public interface.
type Result struct {
	Pods   []Pod          `json:"pods"`
	Splits []render.Split `json:"splits,omitempty"`
	// Cost is nil without prices.
	Cost  *Cost    `json:"cost,omitempty"`
	Notes []string `json:"notes,omitempty"`

	// Simulator holds the Cluster as the plan has left it. Both are nil on a hub.
	Simulator *simulate.Simulator `json:"-"`
	Cluster   *simulate.Cluster   `json:"-"`
}

// Pod is where one pod would land. Node is empty if it would not, and Reasons then says why.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Workload  string `json:"workload"`
	// Cluster is nil but on a hub. There it is empty for a replica that no member would get.
	Cluster *string  `json:"cluster,omitempty"`
	Node    string   `json:"node"`
	Reasons []string `json:"reasons"`
}

// Fits reports whether every pod has a node.
func (r *Result) Fits() bool {
	return !slices.ContainsFunc(r.Pods, func(p Pod) bool { return p.Node == "" })
}

// MovesPods reports whether a running pod would be moved.
func (r *Result) MovesPods() bool {
	return slices.ContainsFunc(r.Splits, func(s render.Split) bool { return s.Change != nil && s.Moves > 0 })
}

// batch is one workload's pods on their way through the plan.
type batch struct {
	*simulate.Expansion
	images image.Images
	// constrained is true if the webhook would give the workload node affinity.
	constrained bool
	// namespace holds the labels of its namespace, unless that is exempt from the webhook.
	namespace map[string]string
	exempt    bool
	pods      []*v1.Pod
	// results is parallel to pods.
	results []Pod
	// victims names the pods that it would preempt.
	victims []string
}

// tolerate gives the pods the tolerations that the webhook would, which may depend on their images. It returns notes.
func (b *batch) tolerate(logger klog.Logger, sim *simulate.Simulator) []string {
	if b.PodSpec.NodeName != "" || b.OnEveryNode() {
		return nil
	}
	b.Model = sim.Admitted(b.Model, b.images)
	for _, pod := range b.pods {
		pod.Annotations, pod.Spec.Tolerations = b.Model.Annotations, b.Model.Spec.Tolerations
	}
	if why := sim.Withheld(logger, b.Model, func() image.Images { return b.images }); why != "" {
		return []string{fmt.Sprintf("%s in %s: %s", b, b.Model.Namespace, why)}
	}
	return nil
}

// Run plans the manifests' workloads, those of higher priority first and otherwise in order.
func Run(ctx context.Context, in Input) (*Result, error) {
	w, err := newWorld(in.Cluster, in.Manifests)
	if err != nil {
		return nil, err
	}
	berthNamespace := cmp.Or(in.BerthNamespace, live.InstallNamespace)
	batches := w.expand(klog.FromContext(ctx), in.Config, berthNamespace)
	w.notes = slices.Concat(w.notes, idlePolicies(in.Manifests, false), idleHubAnnotations(in), passedOverKinds(in.PassedOver))
	in.Registry.Secrets = w.secretsOver(in.Registry.Secrets)
	sim, err := simulate.Open(ctx, w.cluster, in.Config, in.Registry)
	if err != nil {
		return nil, err
	}
	sim.BerthNamespace = cmp.Or(in.BerthNamespace, live.InstallNamespace)
	if sim.Hurry = w.size() > hurryAbove && len(sim.Nodes()) > simulate.HurriedSampleSize; sim.Hurry {
		w.notes = append(w.notes, fmt.Sprintf("with more than %d pods to place, each gets the best of about %d nodes that fit it, so preferences count for less than in the scheduler",
			hurryAbove, simulate.HurriedSampleSize))
	}
	models := make([]*v1.Pod, len(batches))
	for i, b := range batches {
		models[i] = b.Model
	}
	imagesOf := map[types.UID]image.Images{}
	for i, images := range sim.CheckAll(ctx, models, in.Progress) {
		batches[i].images = images
		w.notes = append(w.notes, batches[i].tolerate(klog.FromContext(ctx), sim)...)
		if batches[i].OnEveryNode() {
			w.notes = append(w.notes, batches[i].narrowDaemonSet(sim)...)
		}
		for _, img := range images.Failed() {
			w.notes = append(w.notes, img.WhyUnknown())
		}
		w.notes = append(w.notes, images.Learnt()...)
		for _, pod := range batches[i].pods {
			imagesOf[pod.UID] = images
			if batches[i].Refusal == nil {
				if err := sim.Record(pod); err != nil {
					return nil, err
				}
			}
		}
	}
	if err := placeAll(ctx, sim, batches); err != nil {
		return nil, err
	}
	rulings := w.rulings(sim, batches)
	w.notes = append(w.notes, w.onRules(sim, rulings)...)
	for _, b := range batches {
		if untried := b.untried(sim); len(untried) > 0 {
			w.notes = append(w.notes, fmt.Sprintf("%s is planned on %s, where its images are not known to run; if they fail there, its pods go elsewhere", b, strings.Join(untried, " and ")))
		}
		if len(b.victims) > 0 {
			w.notes = append(w.notes, fmt.Sprintf("%s would preempt %d pod(s) for its split, unless a PodDisruptionBudget forbids it: %s", b, len(b.victims), phrase.Some(b.victims, 5)))
		}
	}

	planned := func(pod *v1.Pod) bool { _, ok := imagesOf[pod.UID]; return ok }
	p := w.newPreview(ctx, sim, planned, berthNamespace)
	if err := p.run(rulings); err != nil {
		return nil, err
	}
	result := &Result{Pods: []Pod{}, Simulator: sim, Cluster: w.cluster}
	if rates := in.Prices.For(w.cluster.Nodes); rates != nil {
		if result.Cost, err = p.cost(batches, rates); err != nil {
			return nil, err
		}
		w.notes = append(w.notes, rates.Notes()...)
	}
	for _, b := range batches {
		result.Pods = append(result.Pods, b.results...)
	}
	shown := func(pod *v1.Pod) bool {
		if len(p.before) == 0 || planned(pod) {
			return planned(pod)
		}
		key, _ := sim.Resolver.KeyOf(pod)
		return p.before[key] != nil && sim.Splits(pod)
	}
	for _, counts := range sim.CountGroups(ctx, shown, func(pod *v1.Pod) image.Images {
		if planned(pod) {
			return imagesOf[pod.UID]
		}
		return sim.Checks(pod).Check(ctx, pod)
	}) {
		split := render.SplitOf(counts)
		split.Change = p.changeOf(counts)
		result.Splits = append(result.Splits, split)
	}
	result.Notes = slices.Compact(slices.Sorted(slices.Values(append(w.notes, p.remarks.notes()...))))
	return result, nil
}

// secretsOver serves the manifests' Secrets, and any other from the cluster.
func (w *world) secretsOver(cluster registry.SecretGetter) registry.SecretGetter {
	return func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		if secret := w.secrets[identityOf(&v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})]; secret != nil {
			return secret, nil
		}
		if cluster == nil {
			return nil, apierrors.NewNotFound(v1.Resource("secrets"), name)
		}
		return cluster(ctx, namespace, name)
	}
}

// size counts the pods to be placed by a search: a DaemonSet's each have one node to try.
func (w *world) size() (pods int) {
	for _, planned := range w.planned {
		pods += planned.Replicas
	}
	return pods
}

func (w *world) checkSize() error {
	total := 0
	for _, planned := range w.planned {
		total += planned.Replicas
		if planned.OnEveryNode() {
			total += len(w.cluster.Nodes)
		}
		if total > maxPods {
			return fmt.Errorf("%s: its replicas bring the plan to %d pods, past the limit of %d", w.origins[planned.Object], total, maxPods)
		}
	}
	return nil
}

func (w *world) expand(logger klog.Logger, config *configfile.Config, berthNamespace string) []*batch {
	admitter := simulate.NewAdmission(w.cluster)
	var batches []*batch
	var foreign, unmade, gangs []string
	taken := map[types.NamespacedName]bool{}
	for _, pod := range w.cluster.Pods {
		taken[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = true
	}
	for _, planned := range w.planned {
		namespace, exempt := admitter.Namespaces[planned.GetNamespace()], admission.IsExempt(planned.GetNamespace(), berthNamespace)
		if exempt {
			namespace = nil
		}
		// The webhook constrains a DaemonSet in its template, and sees the template of no other kind that runs on every node.
		constrained := admission.Constrains(namespace, planned) && (!planned.IsTemplated() || !planned.OnEveryNode())
		if constrained {
			admission.Strip(planned) // It would be replaced, by what the scheduler requires anyway.
		}
		b := &batch{Expansion: admitter.Expand(planned), constrained: constrained, namespace: namespace, exempt: exempt}
		w.cluster.Others = append(w.cluster.Others, b.Created...)
		if b.Model.Spec.SchedulingGroup != nil { // The copy of the cluster has no PodGroups.
			b.Model.Spec.SchedulingGroup, gangs = nil, append(gangs, planned.String())
		}
		dropped := false
		for pod := range b.Pods(logger, w.cluster.Nodes) {
			dropped = admitter.DropUnmade(pod) || dropped
			b.results = append(b.results, Pod{Namespace: pod.Namespace, Name: pod.Name, Workload: planned.String(), Reasons: []string{}})
			// Real pods get random names. Made-up ones can clash, as for a Deployment and a Job of one name.
			for taken[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
				pod.Name += "x"
			}
			taken[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = true
			b.pods = append(b.pods, pod)
		}
		w.notes = append(w.notes, idleAnnotations(planned, false)...)
		if dropped {
			unmade = append(unmade, planned.String())
		}
		if spec := planned.PodSpec; !config.Serves(spec.SchedulerName) && spec.NodeName == "" && !constrained && !admission.Schedules(namespace, planned) {
			foreign = append(foreign, planned.String())
		}
		batches = append(batches, b)
	}
	if len(foreign) > 0 {
		w.notes = append(w.notes, fmt.Sprintf("planned as if schedulerName were %s: %s", config.Profile("").SchedulerName, phrase.Some(foreign, 5)))
	}
	if len(unmade) > 0 {
		w.notes = append(w.notes, "volumes and devices that do not exist yet are left out: "+phrase.Some(unmade, 5))
	}
	if len(gangs) > 0 {
		w.notes = append(w.notes, "planned pod by pod, though a PodGroup may place all or none: "+phrase.Some(gangs, 5))
	}
	return batches
}
