package shim

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// NotListed is a node whose runtime lists its handlers, and not the pod's.
type NotListed struct{ Handler string }

// Words implements reason.Reason.
func (n NotListed) Words() reason.Words {
	return reason.Words{Verb: reason.Do, Problem: fmt.Sprintf("not list the %q runtime handler", n.Handler), Fix: "add it to their container runtime"}
}

// NoWasmHandler is a Wasm pod that names no handler that could run it.
type NoWasmHandler struct {
	// Handler is empty if the pod has no class.
	Handler string
}

// Words implements reason.Reason.
func (n NoWasmHandler) Words() reason.Words {
	words := reason.Words{Verb: reason.Do, Problem: "not run Wasm by default", Fix: "set the pod's runtimeClassName to a class with a Wasm handler"}
	if n.Handler != "" {
		words.Problem = fmt.Sprintf("not run Wasm under the %q handler", n.Handler)
	}
	return words
}

// Unfinished is a node on which an installer's label says that the shim is not ready.
type Unfinished struct{ Handler, Label, State string }

// Words implements reason.Reason.
func (u Unfinished) Words() reason.Words {
	return reason.Words{Verb: reason.Have, Problem: fmt.Sprintf("the %q Wasm shim in state %s=%s", u.Handler, u.Label, u.State), Fix: "see its installer"}
}

// NotProvisioned is a node that the Shim which owns the class has not been to.
type NotProvisioned struct{ Handler, Shim string }

// Words implements reason.Reason.
func (n NotProvisioned) Words() reason.Words {
	return lacks(n.Handler, fmt.Sprintf("add them to the nodeSelector of Shim %q", n.Shim))
}

// NoEvidence is a node that shows no sign of the shim.
type NoEvidence struct {
	Handler string
	// Selector is the one that the configuration gives for the handler, or nil.
	Selector labels.Selector
}

// Words implements reason.Reason.
func (n NoEvidence) Words() reason.Words {
	return lacks(n.Handler, "label one that has it "+n.Labels())
}

// Labels says how to label a node that has the shim.
func (n NoEvidence) Labels() string {
	if n.Selector != nil {
		return fmt.Sprintf("to match %s", n.Selector)
	}
	return genericLabel + "=yes"
}

func lacks(handler, fix string) reason.Words {
	return reason.Words{Verb: reason.Lack, Problem: fmt.Sprintf("the %q Wasm shim", handler), Fix: fix}
}
