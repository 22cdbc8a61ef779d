package shim

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

func TestRefusal(t *testing.T) {
	rules, err := NewRules(&config.WasmShimArgs{
		Shims:               []config.Shim{{Handler: "mine", NodeSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"pool": "wasm"}}}},
		DefaultHandlerNodes: &metav1.LabelSelector{MatchLabels: labels.Set{"runtime": "crun"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	class := func(handler string) *nodev1.RuntimeClass { return &nodev1.RuntimeClass{Handler: handler} }
	owned, selecting := class("spin-v2"), class("spin")
	owned.OwnerReferences = []metav1.OwnerReference{{Kind: "Shim", Name: "my-shim"}}
	selecting.Scheduling = &nodev1.Scheduling{NodeSelector: labels.Set{"team": "a"}}

	for name, tc := range map[string]struct {
		class            *nodev1.RuntimeClass
		wasmImage        bool
		annotations      labels.Set
		labels, handlers string
		// want is part of the refusal, or empty if there is none.
		want string
	}{
		"an ordinary pod":                    {},
		"gVisor, nothing listed":             {class: class("runsc")},
		"gVisor, not among those listed":     {class: class("runsc"), handlers: "runc", want: `do not list the "runsc"`},
		"a handler that only starts alike":   {class: class("spinnaker")},
		"no evidence":                        {class: class("spin"), want: `lack the "spin" Wasm shim (label one that has it wasm=yes)`},
		"a suffix":                           {class: class("wasmtime-v1"), want: "lack"},
		"crun-wasm":                          {class: class("crun-wasm"), want: "lack"},
		"wasm=yes":                           {class: class("spin"), labels: "wasm=yes"},
		"wasm=no":                            {class: class("spin"), labels: "wasm=no", want: "lack"},
		"the handler's own label":            {class: class("spin"), labels: "spin=true"},
		"another handler's label":            {class: class("spin"), labels: "slight=true", want: "lack"},
		"Talos, whatever the version":        {class: class("spin"), labels: "extensions.talos.dev/spin=v0.15.1"},
		"KWasm, whatever the node":           {class: class("spin"), labels: "kwasm.sh/kwasm-provisioned=node-7"},
		"listed":                             {class: class("spin"), handlers: "runc,spin"},
		"labelled, but not listed":           {class: class("spin"), labels: "wasm=yes", handlers: "runc", want: `do not list the "spin"`},
		"the class's selector":               {class: selecting, labels: "team=a"},
		"being installed":                    {class: class("spin"), labels: "wasm=yes,spin=pending", handlers: "spin", want: "spin=pending"},
		"its Shim failed":                    {class: owned, labels: "wasm=yes,my-shim=failed", want: "my-shim=failed"},
		"its Shim has not been there":        {class: owned, labels: "wasm=yes", want: `Shim "my-shim"`},
		"its Shim is provisioned":            {class: owned, labels: "my-shim=provisioned"},
		"an entry decides against":           {class: class("mine"), labels: "wasm=yes", handlers: "mine", want: "pool=wasm"},
		"an entry decides for":               {class: class("mine"), labels: "pool=wasm"},
		"a Wasm image with no class":         {wasmImage: true, labels: "wasm=yes", want: "runtimeClassName"},
		"a Wasm image with the wrong class":  {wasmImage: true, class: class("runsc"), want: "runtimeClassName"},
		"a Wasm image on a default handler":  {wasmImage: true, labels: "runtime=crun"},
		"Wasm under crun, listed":            {wasmImage: true, class: class("crun"), handlers: "runc,crun"},
		"Wasm under crun, labelled":          {wasmImage: true, class: class("crun"), labels: "wasm=yes"},
		"Wasm under crun, a default node":    {wasmImage: true, class: class("crun"), labels: "runtime=crun"},
		"Wasm under crun, no evidence":       {wasmImage: true, class: class("crun"), want: `lack the "crun" Wasm shim`},
		"annotated under crun":               {annotations: labels.Set{"run.oci.handler": "wasm"}, class: class("crun"), labels: "crun=true"},
		"native under crun":                  {class: class("crun")},
		"Wasm under any name":                {wasmImage: true, class: class("edge"), labels: "edge=true"},
		"wamr":                               {wasmImage: true, class: class("wamr"), labels: "wasm=yes"},
		"crun-wasmtime":                      {wasmImage: true, class: class("crun-wasmtime"), handlers: "crun-wasmtime"},
		"kuasar-wasm, an unknown image":      {class: class("kuasar-wasm"), want: "lack"},
		"Wasm under runc":                    {wasmImage: true, class: class("runc"), labels: "wasm=yes,runtime=crun", handlers: "runc", want: `under the "runc" handler`},
		"Wasm under Kata":                    {wasmImage: true, class: class("kata-qemu"), handlers: "kata-qemu", want: "runtimeClassName"},
		"crun's variant annotation":          {annotations: labels.Set{"module.wasm.image/variant": "compat-smart"}, want: "runtimeClassName"},
		"crun's handler annotation":          {annotations: labels.Set{"run.oci.handler": "wasm"}, want: "runtimeClassName"},
		"crun's handler annotation, for VMs": {annotations: labels.Set{"run.oci.handler": "krun"}},
	} {
		node := &v1.Node{}
		node.Labels, _ = labels.ConvertSelectorToLabelsMap(tc.labels)
		for _, handler := range strings.FieldsFunc(tc.handlers, func(r rune) bool { return r == ',' }) {
			node.Status.RuntimeHandlers = append(node.Status.RuntimeHandlers, v1.NodeRuntimeHandler{Name: handler})
		}
		got := ""
		if need := rules.Need(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: tc.annotations}}, tc.class, tc.wasmImage); need != nil && need.Refusal(node) != nil {
			got = reason.Message(need.Refusal(node))
		}
		if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
			t.Errorf("%s: refusal is %q, want %q", name, got, tc.want)
		}
	}
}

func TestEvidenceNamesWhatDecides(t *testing.T) {
	rules, err := NewRules(&config.WasmShimArgs{Shims: []config.Shim{{Handler: "mine", NodeSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"pool": "wasm"}}}}})
	if err != nil {
		t.Fatal(err)
	}
	owned := &nodev1.RuntimeClass{Handler: "edge", ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "Shim", Name: "my-shim"}}}}
	for _, tc := range []struct {
		class *nodev1.RuntimeClass
		wasm  bool
		want  string
	}{
		{nil, true, "defaultHandlerNodes"},
		{&nodev1.RuntimeClass{Handler: "runc"}, true, `"runc" under shims`},
		{&nodev1.RuntimeClass{Handler: "runsc"}, false, `"runsc" in status.runtimeHandlers`},
		{&nodev1.RuntimeClass{Handler: "crun"}, true, "the label wasm or crun"},
		{&nodev1.RuntimeClass{Handler: "mine"}, false, "pool=wasm"},
		{owned, false, "my-shim=provisioned"},
	} {
		if got := rules.Need(&v1.Pod{}, tc.class, tc.wasm).Evidence(); !strings.Contains(got, tc.want) {
			t.Errorf("%q is not in %q", tc.want, got)
		}
	}
}
