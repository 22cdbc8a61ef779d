// Package shim decides whether a node has the runtime handler that a pod needs.
package shim

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

const (
	genericLabel = "wasm"
	talosPrefix  = "extensions.talos.dev/"
	kwasmLabel   = "kwasm.sh/kwasm-provisioned"
	provisioned  = "provisioned"
)

var (
	// Operators name handlers freely. These words, between dashes, tell that one is for Wasm or cannot run it.
	wasmWords   = []string{"spin", "wasmtime", "wasmedge", "wasmer", "wamr", "slight", "wws", "lunatic", "wasm"}
	nativeWords = []string{"runc", "runsc", "gvisor", "kata", "nvidia", "runhcs"}

	affirmative = []string{"yes", "true", provisioned}
	unfinished  = []string{"pending", "failed", "uninstall"}
)

// Rules is the WasmShim plugin's configuration, compiled.
type Rules struct {
	shims        map[string]labels.Selector
	defaultNodes labels.Selector
}

// NewRules compiles the plugin's arguments.
func NewRules(args *config.WasmShimArgs) (*Rules, error) {
	defaultNodes, err := metav1.LabelSelectorAsSelector(args.DefaultHandlerNodes)
	if err != nil {
		return nil, fmt.Errorf("defaultHandlerNodes: %w", err)
	}
	rules := &Rules{shims: map[string]labels.Selector{}, defaultNodes: defaultNodes}
	for _, shim := range args.Shims {
		if rules.shims[shim.Handler], err = metav1.LabelSelectorAsSelector(shim.NodeSelector); err != nil {
			return nil, fmt.Errorf("nodeSelector of %q: %w", shim.Handler, err)
		}
	}
	return rules, nil
}

func (r *Rules) isWasm(handler string) bool {
	return r.shims[handler] != nil || hasWord(handler, wasmWords)
}

func hasWord(handler string, words []string) bool {
	return slices.ContainsFunc(strings.Split(handler, "-"), func(word string) bool { return slices.Contains(words, word) })
}

// Need is what one pod requires of a node's runtime.
type Need struct {
	rules *Rules
	// class is nil if the pod names none.
	class *nodev1.RuntimeClass
	// wasmClass is true if the class has a Wasm handler, and wasmPod if the pod's content is Wasm.
	wasmClass, wasmPod bool
	// nativeClass is true if its handler is known to run no Wasm.
	nativeClass bool
	// owner is the name of the Shim, runtime-class-manager's resource, that owns the class.
	owner string
}

// Fingerprint differs between any two needs that could get different verdicts under one set of rules.
func (n *Need) Fingerprint() string {
	if n.class == nil {
		return ""
	}
	return fmt.Sprintf("%s %s %t", n.class.Name, n.class.ResourceVersion, n.wasmPod)
}

// Need returns what the pod requires, or nil if any node will do. The class may be nil.
func (r *Rules) Need(pod *v1.Pod, class *nodev1.RuntimeClass, hasWasmImage bool) *Need {
	need := &Need{rules: r, class: class, wasmPod: hasWasmImage || Annotated(pod.Annotations)}
	if class == nil {
		if !need.wasmPod {
			return nil
		}
		return need
	}
	for _, ref := range class.OwnerReferences {
		if ref.Kind == "Shim" {
			need.owner = ref.Name
		}
	}
	need.wasmClass = r.isWasm(class.Handler) || need.owner != ""
	need.nativeClass = !need.wasmClass && hasWord(class.Handler, nativeWords)
	return need
}

// Annotated reports whether a pod's annotations ask crun to run it as Wasm.
func Annotated(annotations map[string]string) bool {
	variant := annotations["module.wasm.image/variant"]
	return variant == "compat" || variant == "compat-smart" || strings.HasPrefix(annotations["run.oci.handler"], "wasm")
}

// Refusal returns why the node will not do, or nil if it will.
func (n *Need) Refusal(node *v1.Node) reason.Reason {
	listed := false
	if n.class != nil {
		handlers := node.Status.RuntimeHandlers
		listed = slices.ContainsFunc(handlers, func(h v1.NodeRuntimeHandler) bool { return h.Name == n.class.Handler })
		if len(handlers) > 0 && !listed {
			return NotListed{n.class.Handler}
		}
	}
	switch {
	case n.wasmClass:
		return n.shimRefusal(node.Labels, listed)
	case !n.wasmPod:
		return nil
	case n.nativeClass:
		return NoWasmHandler{n.class.Handler}
	case n.rules.defaultNodes.Matches(labels.Set(node.Labels)):
		return nil
	case n.class == nil:
		return NoWasmHandler{}
	}
	return n.shimRefusal(node.Labels, listed) // The pod's author says that this handler runs Wasm.
}

func (n *Need) shimRefusal(nodeLabels labels.Set, listed bool) reason.Reason {
	handler := n.class.Handler
	for _, key := range []string{handler, n.owner} {
		if state := nodeLabels[key]; slices.Contains(unfinished, state) {
			return Unfinished{handler, key, state}
		}
	}
	if n.owner != "" && nodeLabels[n.owner] != provisioned {
		return NotProvisioned{handler, n.owner}
	}
	if selector := n.rules.shims[handler]; selector != nil {
		if selector.Matches(nodelabel.Set(nodeLabels)) {
			return nil
		}
		return NoEvidence{handler, selector}
	}
	if listed || n.owner != "" || n.selectedByClass(nodeLabels) ||
		slices.Contains(affirmative, nodeLabels[genericLabel]) || slices.Contains(affirmative, nodeLabels[handler]) ||
		nodeLabels.Has(talosPrefix+handler) || nodeLabels.Has(kwasmLabel) {
		return nil
	}
	return NoEvidence{Handler: handler}
}

func (n *Need) selectedByClass(nodeLabels labels.Set) bool {
	scheduling := n.class.Scheduling
	return scheduling != nil && len(scheduling.NodeSelector) > 0 &&
		labels.ValidatedSetSelector(scheduling.NodeSelector).Matches(nodeLabels)
}

// Evidence says, for a person, what Refusal looks for on a node.
func (n *Need) Evidence() string {
	switch {
	case n.class == nil:
		return "a match with defaultHandlerNodes in Berth's configuration"
	case n.nativeClass && n.wasmPod:
		return fmt.Sprintf("an entry for %q under shims in Berth's configuration", n.class.Handler)
	case !n.wasmClass && !n.wasmPod:
		return fmt.Sprintf("%q in status.runtimeHandlers", n.class.Handler)
	}
	handler := n.class.Handler
	if n.owner != "" {
		return fmt.Sprintf("the label %s=%s", n.owner, provisioned)
	}
	if selector := n.rules.shims[handler]; selector != nil {
		return fmt.Sprintf("labels that match %s", selector)
	}
	return fmt.Sprintf("%[1]q in status.runtimeHandlers; the label %[2]s or %[1]s set to yes, true or provisioned; "+
		"the label %[3]s%[1]s or %[4]s; a match with the RuntimeClass's node selector", handler, genericLabel, talosPrefix, kwasmLabel)
}
