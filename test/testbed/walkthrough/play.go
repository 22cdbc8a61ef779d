package walkthrough

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// startAfter is how long pods take to start.
const startAfter = "300ms"

// Example returns the objects in a file of manifests/examples.
func Example(file string) ([]client.Object, error) {
	text, err := manifests.Examples.ReadFile("examples/" + file)
	if err != nil {
		return nil, err
	}
	return testbed.Decode(text)
}

// Run is a series of steps under one scheduler.
type Run struct {
	Cluster   *testbed.Cluster
	Scheduler string
	// Namespace is that of the current step.
	Namespace string
	// Extremes is of the last step that continued another.
	Extremes testbed.Extremes

	steps int
	seen  map[types.UID]bool
	// moreNodes holds those that joined for the last step.
	moreNodes []client.Object
	// measured ends the measurement of a step that continues another.
	measured func() (testbed.Extremes, error)
}

// Outcome is what became of one workload, as read back from the cluster.
type Outcome struct {
	Workload string
	// Running counts pods by node or by zone, and Failing by what the kubelet reported.
	Running, Failing map[string]int
	Pending          int
	// Replaced counts the pods that are new, in a step that continues another.
	Replaced int
}

func (o Outcome) String() string {
	var parts []string
	for _, place := range slices.Sorted(maps.Keys(o.Running)) {
		parts = append(parts, fmt.Sprintf("%s:%d", place, o.Running[place]))
	}
	for _, failure := range slices.Sorted(maps.Keys(o.Failing)) {
		parts = append(parts, fmt.Sprintf("%d FAIL (%s)", o.Failing[failure], failure))
	}
	if o.Pending > 0 {
		parts = append(parts, fmt.Sprintf("%d Pending", o.Pending))
	}
	if o.Replaced > 0 {
		parts = append(parts, fmt.Sprintf("after %d moves", o.Replaced))
	}
	return strings.Join(parts, " ")
}

// Prepare clears away what the runs' last step left, unless this one continues it, and sets the nodes up.
func Prepare(ctx context.Context, step Step, runs ...*Run) error {
	c := runs[0].Cluster
	if step.Continues {
		// The runs share their policies, so the first to play the step starts it for all.
		var errs []error
		for _, r := range runs {
			var err error
			r.measured, err = c.Measure(ctx, r.Namespace, "", 0)
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	}
	for _, r := range runs {
		if r.Namespace != "" {
			if err := c.Empty(ctx, r.Namespace); err != nil {
				return err
			}
		}
		r.steps++
		r.Namespace = fmt.Sprintf("%s-%s-%d", r.Scheduler, strings.ToLower(rand.Text()[:4]), r.steps)
		namespaceLabels := map[string]string{}
		if step.NamespaceLabel != "" && r.Scheduler == apis.SchedulerName {
			namespaceLabels[step.NamespaceLabel] = "enabled"
		}
		if err := c.CreateNamespace(ctx, r.Namespace, namespaceLabels); err != nil {
			return err
		}
	}
	nodes, err := Example("nodes.yaml")
	for _, object := range nodes {
		if node, ok := object.(*v1.Node); ok {
			node.Labels = labels.Merge(node.Labels, step.Labels[node.Name])
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, kubelet.AnnotationStartAfter, startAfter)
			if taint, ok := step.Taints[node.Name]; ok {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
	}
	return errors.Join(err, c.Objects.DeleteAllOf(ctx, &v1alpha1.SchedulePolicy{}), c.Apply(ctx, "", nodes...), runs[0].replaceMoreNodes(ctx, step.MoreNodes))
}

// replaceMoreNodes removes the last step's, and adds those of a file if one is named.
func (r *Run) replaceMoreNodes(ctx context.Context, file string) (err error) {
	for _, node := range r.moreNodes {
		if err := r.Cluster.Objects.Delete(ctx, node); err != nil {
			return err
		}
	}
	if r.moreNodes = nil; file != "" {
		r.moreNodes, err = Example(file)
	}
	return errors.Join(err, r.Cluster.Apply(ctx, "", r.moreNodes...))
}

// Play applies a step's example, and waits until nothing more will happen to it.
func (r *Run) Play(ctx context.Context, step Step) ([]Outcome, error) {
	objects, err := Example(step.File)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if spec, _ := podsOf(object); spec != nil {
			spec.SchedulerName = r.Scheduler
		}
	}
	if err := r.Cluster.Apply(ctx, r.Namespace, objects...); err != nil {
		return nil, err
	}
	var outcomes []Outcome
	var seen map[types.UID]bool
	err = testbed.Until(ctx, func(ctx context.Context) error {
		outcomes, seen = nil, map[types.UID]bool{}
		for _, object := range objects {
			if err := r.Cluster.Objects.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
			outcome, err := r.read(ctx, step, object, seen)
			if err != nil {
				return fmt.Errorf("%s: %w", object.GetName(), err)
			}
			if outcome != nil {
				outcomes = append(outcomes, *outcome)
			}
		}
		return nil
	})
	r.seen = seen
	if step.Continues && err == nil {
		r.Extremes, err = r.measured()
	}
	return outcomes, err
}

// podsOf returns a workload's pod spec, or nil, and how many pods it should have, or -1 if it cannot tell yet.
func podsOf(object client.Object) (*v1.PodSpec, int32) {
	switch o := object.(type) {
	case *v1.Pod:
		return &o.Spec, 1
	case *appsv1.Deployment:
		return &o.Spec.Template.Spec, *o.Spec.Replicas
	case *appsv1.StatefulSet:
		return &o.Spec.Template.Spec, *o.Spec.Replicas
	case *batchv1.Job:
		return &o.Spec.Template.Spec, *o.Spec.Parallelism
	case *appsv1.DaemonSet:
		if o.Status.ObservedGeneration < o.Generation {
			return &o.Spec.Template.Spec, -1
		}
		return &o.Spec.Template.Spec, o.Status.DesiredNumberScheduled
	}
	return nil, 0
}

// read returns an object's outcome, nil if it is no workload, or an error while it is still changing.
func (r *Run) read(ctx context.Context, step Step, object client.Object, seen map[types.UID]bool) (*Outcome, error) {
	if policy, ok := object.(*v1alpha1.SchedulePolicy); ok && r.Scheduler == apis.SchedulerName {
		if status := policy.Status; status.ObservedGeneration != policy.Generation || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionBalanced) {
			return nil, fmt.Errorf("not balanced: %v", status.Conditions)
		}
	}
	spec, want := podsOf(object)
	if spec == nil {
		return nil, nil
	}
	pods, err := r.Cluster.Pods(ctx, r.Namespace, "app="+object.GetName())
	if err != nil || len(pods) != int(want) {
		return nil, errors.Join(fmt.Errorf("%d of %d pods exist", len(pods), want), err)
	}
	outcome := &Outcome{Workload: object.GetName(), Running: map[string]int{}, Failing: map[string]int{}}
	for i := range pods {
		pod := &pods[i]
		seen[pod.UID] = true
		if step.Continues && !r.seen[pod.UID] {
			outcome.Replaced++
		}
		switch failure := kubelet.Failure(pod); {
		case failure != "" && step.Heals && r.Scheduler == apis.SchedulerName:
			return nil, fmt.Errorf("pod %s has yet to be replaced: %s", pod.Name, failure)
		case failure != "":
			outcome.Failing[failure]++
		case testbed.Unschedulable(pod) != "":
			outcome.Pending++
		case pod.Status.Phase != v1.PodRunning:
			return nil, fmt.Errorf("pod %s is starting", pod.Name)
		case !step.ByZone:
			outcome.Running[pod.Spec.NodeName]++
		default:
			node := &v1.Node{}
			if err := r.Cluster.Objects.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node); err != nil {
				return nil, err
			}
			outcome.Running[node.Labels[v1.LabelTopologyZone]]++
		}
	}
	return outcome, nil
}
