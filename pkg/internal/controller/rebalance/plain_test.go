package rebalance

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/pkg/apis"
)

var shop = &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}

// kept says how many groups are kept, once all have been decided on.
func (h *harness) kept() string {
	h.Controller.mu.Lock()
	defer h.Controller.mu.Unlock()
	if h.rulesVersion < 0 || len(h.behind) > 0 {
		return "undecided"
	}
	return fmt.Sprint(len(h.entries))
}

func TestAGroupWithNoRuleIsNotKeptAndStillHearsOfOne(t *testing.T) {
	pods := v1.SchemeGroupVersion.WithResource("pods")
	annotate := func(meta *metav1.ObjectMeta) {
		metav1.SetMetaDataAnnotation(meta, apis.AnnotationSpreadKey, v1.LabelTopologyZone)
		metav1.SetMetaDataAnnotation(meta, apis.AnnotationSpreadOnto, "b=100")
	}
	for name, edit := range map[string]func(*app) (schema.GroupVersionResource, runtime.Object){
		"its Deployment is annotated": func(a *app) (schema.GroupVersionResource, runtime.Object) {
			annotate(&a.deployment.ObjectMeta)
			return appsv1.SchemeGroupVersion.WithResource("deployments"), a.deployment
		},
		"its annotated ReplicaSet is orphaned": func(a *app) (schema.GroupVersionResource, runtime.Object) {
			a.set.OwnerReferences = nil
			return appsv1.SchemeGroupVersion.WithResource("replicasets"), a.set
		},
		"its pod is annotated": func(a *app) (schema.GroupVersionResource, runtime.Object) {
			pod := readyPod(a.set, "web-0", "a1")
			annotate(&pod.ObjectMeta)
			return pods, pod
		},
		"its pod gets a policy's label": func(a *app) (schema.GroupVersionResource, runtime.Object) {
			pod := readyPod(a.set, "web-0", "a1")
			pod.Labels["app"] = "chosen"
			return pods, pod
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := newApp("web", 1, 1)
			web.policy = newApp("chosen", 0, 0).policy
			annotate(&web.set.ObjectMeta)
			h := run(t, nodes(shop, node("a1", 9)), web.on("a1"))
			h.until("0", h.kept)
			resource, edited := edit(web)
			must(0, h.store.Tracker().Update(resource, edited, "shop"))
			h.until("1", h.kept)
		})
	}
}

func TestAGroupIsKeptWhileItMayHaveARule(t *testing.T) {
	for name, objects := range map[string]func(*app) []runtime.Object{
		"one of its pods has one": func(a *app) []runtime.Object {
			odd := readyPod(a.set, "web-odd", "a1")
			odd.Labels["app"] = "chosen"
			return append(a.on("a1", "a1"), odd)
		},
		"its Deployment is not cached": func(a *app) []runtime.Object { return slices.Delete(a.on("a1"), 0, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := newApp("web", 3, 1)
			web.policy = newApp("chosen", 0, 0).policy
			h := run(t, nodes(shop, node("a1", 9)), objects(web))
			h.until("1", h.kept)
		})
	}
}
