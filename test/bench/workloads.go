package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const appLabel = "app"

// workload is what becomes a ReplicaSet or a Deployment.
type workload struct {
	kind     kind
	name     string
	replicas int
	template v1.PodTemplateSpec
}

func newWorkload(name string, replicas int, image string, requests v1.ResourceList) *workload {
	return &workload{name: name, replicas: replicas, template: v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: name}},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Name: "main", Image: image, Resources: v1.ResourceRequirements{Requests: requests}}}},
	}}
}

func drawRequests(random *rand.Rand) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(50+random.Int64N(450), resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity((64+random.Int64N(960))<<20, resource.BinarySI),
	}
}

// draw returns workloads of a kind that have n pods between them.
func (r *race) draw(k kind, n int) (drawn []*workload) {
	size := cmp.Or(k.replicas, min(*replicas, r.size/2))
	image, requests := commonImage, drawRequests(r.random)
	for ; n > 0; n -= size {
		r.drawn++
		name := fmt.Sprint(r.name, "-", r.drawn)
		if k.distinct {
			requests = drawRequests(r.random)
		}
		if k.newImage {
			image, _ = r.push(name + ":1")
		}
		w := newWorkload(name, min(size, n), image, requests)
		w.kind, w.template.Labels[raceLabel], w.template.Spec.SchedulerName = k, r.name, r.contender.schedulerName()
		if k.claims {
			mountClaim(&w.template, r.claimed)
			r.claimed++
		}
		if k.shape != nil {
			k.shape(&w.template)
		}
		if k.forStock != nil && r.contender != berth {
			k.forStock(&w.template)
		}
		drawn = append(drawn, w)
	}
	return drawn
}

// createReplicaSet creates a ReplicaSet, and returns its pods, which have yet to be created.
func (f *field) createReplicaSet(ctx context.Context, namespace string, w *workload) ([]*v1.Pod, error) {
	template := *w.template.DeepCopy()
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = w.name
	set, err := f.Client.AppsV1().ReplicaSets(namespace).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.name, Labels: template.Labels},
		Spec:       appsv1.ReplicaSetSpec{Replicas: ptr.To(int32(w.replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	made := make([]*v1.Pod, w.replicas)
	for i := range made {
		made[i] = &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		made[i].Namespace, made[i].Name, made[i].OwnerReferences = namespace, fmt.Sprint(w.name, "-", i), owners
	}
	return made, nil
}

func (f *field) createPod(ctx context.Context, pod *v1.Pod) error {
	_, err := f.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (f *field) deletePod(ctx context.Context, pod *v1.Pod) error {
	return f.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}
