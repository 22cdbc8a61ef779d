package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

func TestShimsAndImages(t *testing.T) {
	const kwasm = "kwasm.sh/kwasm-provisioned"
	e := setup(t, withShim(testbed.Node("amd", "linux/amd64", kwasm, "amd")), withShim(testbed.Node("arm", "linux/arm64", kwasm, "arm")), testbed.Node("bare", "linux/arm64"))
	r := e.registry(images.Open)
	index, _ := r.Push("index:1", images.Index("wasi/wasm", images.Attestation))
	artifact, _ := r.Push("artifact:1", images.Content{ConfigType: "application/vnd.wasm.config.v0+json"})
	e.start().apply(spinClass())
	e.apply(deployment("module", 4, wasmImage, withClass), deployment("artifact", 2, artifact, withClass), deployment("sidecar", 3, wasmImage, withClass, beside(arm64Only)),
		pod("classless", wasmImage), pod("index", index, withClass))
	e.expect("module", host, "amd:2 arm:2")
	e.expect("artifact", host, "amd:1 arm:1")
	e.expect("sidecar", host, "arm:3")
	e.expectPending("classless", "3 node(s) do not run Wasm by default (set the pod's runtimeClassName")
	e.expectPending("index", "holds only Wasm", "--provenance=false")
}

func TestWasmUnderAnyHandlerAndAnyLabel(t *testing.T) {
	withCrun := func(node *v1.Node) *v1.Node {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, kubelet.AnnotationHandlers, "crun")
		node.Status.RuntimeHandlers = []v1.NodeRuntimeHandler{{Name: "runc"}, {Name: "crun"}}
		return node
	}
	e := setup(t, withCrun(testbed.Node("amd", "linux/amd64")), withCrun(testbed.Node("arm", "linux/arm64")), testbed.Node("bare", "linux/amd64"))
	r := e.registry(images.Open)
	mislabelled, _ := r.Push("app:1", images.Content{Config: "linux/amd64", Entrypoint: []string{"/app.wasm"}})
	e.start().apply(&nodev1.RuntimeClass{ObjectMeta: named("rc"), Handler: "crun"}, &nodev1.RuntimeClass{ObjectMeta: named("runc"), Handler: "runc"})
	e.apply(deployment("module", 4, wasmImage, withClass), deployment("mislabelled", 4, mislabelled, withClass), pod("runc", wasmImage, spec("runtimeClassName: runc")))
	e.expect("module", host, "amd:2 arm:2")
	e.expect("mislabelled", host, "amd:2 arm:2")
	e.expectPending("runc", `3 node(s) do not run Wasm under the "runc" handler`)
}

func TestWasmPodsArePlacedOnceTheShimIsThere(t *testing.T) {
	e := setup(t, withShim(testbed.Node("n", "linux/amd64"))).start()
	label := func(key, value string) { e.editNode("n", func(n *v1.Node) { n.Labels[key] = value }) }
	handlers := func(name string) {
		e.editStatus("n", func(s *v1.NodeStatus) { s.RuntimeHandlers = []v1.NodeRuntimeHandler{{Name: name}} })
	}
	class := spinClass()
	e.apply(class, deployment("app", 1, wasmImage, withClass))
	e.expectPending("app", `1 node(s) lack the "spin" Wasm shim (label one that has it wasm=yes)`)
	label("spin", "pending")
	e.expectPending("app", "spin=pending")
	handlers("runc")
	label("spin", "provisioned")
	e.expectPending("app", `do not list the "spin" runtime handler`)
	handlers("spin")
	e.expect("app", host, "n:1")

	e.edit(class, func() {
		class.OwnerReferences = []metav1.OwnerReference{{APIVersion: "runtime.spinkube.dev/v1alpha1", Kind: "Shim", Name: "my-shim", UID: "1"}}
	})
	e.restart()
	e.apply(pod("owned", wasmImage, withClass))
	e.expectPending("owned", `Shim "my-shim"`)
	e.edit(class, func() { class.OwnerReferences = nil })
	e.expect("owned", host, "n:1")
}

// restart replaces the scheduler with one that has nothing but the cluster to go by.
func (e *env) restart() {
	e.Helper()
	e.berth.Kill()
	e.start()
}

func TestConfiguredShims(t *testing.T) {
	e := setup(t, withShim(testbed.Node("pool", "linux/amd64", "pool", "wasm")), testbed.Node("labelled", "linux/amd64", "wasm", "yes"), testbed.Node("crun", "linux/amd64", "runtime", "crun"))
	e.settings.Shims.Shims = []config.Shim{{Handler: "spin", NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "wasm"}}}}
	e.settings.Shims.DefaultHandlerNodes = &metav1.LabelSelector{MatchLabels: map[string]string{"runtime": "crun"}}
	e.start().apply(spinClass())
	e.apply(deployment("classed", 3, wasmImage, withClass), deployment("annotated", 3, multi, annotated("module.wasm.image/variant", "compat")))
	e.expect("classed", host, "pool:3")
	e.expect("annotated", host, "crun:3")
}
