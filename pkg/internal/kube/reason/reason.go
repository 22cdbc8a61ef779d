// Package reason carries why a pod cannot be placed from the rule that found it to whoever reports it.
// Each rule has a type of its own for the facts. They become words only at the edge, so nobody parses a sentence.
package reason

import (
	"errors"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"
)

// Reason is one thing that keeps a pod off a node, or off every node.
type Reason interface {
	Words() Words
}

// Words is a reason as a person reads it. It is itself a Reason, for one with no facts worth a type.
type Words struct {
	// Verb is set if nodes are the subject, and Problem then follows it. Otherwise Problem stands alone.
	Verb    Verb
	Problem string
	// Fix says what to do, and may be empty.
	Fix string
}

// Words implements Reason.
func (w Words) Words() Words { return w }

// Verb is a verb as it follows one node, and several.
type Verb struct{ one, many string }

// The verbs that reasons about nodes start with.
var (
	Are  = Verb{"is", "are"}
	Do   = Verb{"does", "do"}
	Have = Verb{"has", "have"}
	Hold = Verb{"holds", "hold"}
	Lack = Verb{"lacks", "lack"}
)

// OfOne returns what is wrong, worded to follow the name of one node.
func (w Words) OfOne() string { return w.after(w.Verb.one) }

// OfMany returns what is wrong, worded to follow the names of several nodes.
func (w Words) OfMany() string { return w.after(w.Verb.many) }

func (w Words) after(verb string) string {
	if verb == "" {
		return w.Problem
	}
	return verb + " " + w.Problem
}

// nodes is the subject of kube-scheduler's messages, which it puts after a count.
const nodes = "node(s) "

// Message returns a reason as the scheduler reports it, with the fix in brackets.
func Message(r Reason) string {
	if text, ok := r.(Text); ok {
		return string(text)
	}
	w := r.Words()
	message := w.OfMany()
	if w.Verb != (Verb{}) {
		message = nodes + message
	}
	if w.Fix != "" {
		message += " (" + w.Fix + ")"
	}
	return message
}

// Text is the reason of a plugin that gives only a message, as upstream's do.
type Text string

// Words implements Reason.
func (t Text) Words() Words { return Words{Problem: strings.TrimPrefix(string(t), nodes)} }

// Refusal is one or more reasons with their messages, which are made once however many nodes are refused.
// As an error it reads as the first.
type Refusal struct {
	reasons  []Reason
	messages []string
}

// Refuse returns a refusal, or nil if there is no reason for one.
func Refuse(reasons ...Reason) *Refusal {
	if len(reasons) == 0 {
		return nil
	}
	r := &Refusal{reasons: reasons, messages: make([]string, len(reasons))}
	for i, reason := range reasons {
		r.messages[i] = Message(reason)
	}
	return r
}

// Reasons returns the reasons, of which nil has none.
func (r *Refusal) Reasons() []Reason {
	if r == nil {
		return nil
	}
	return r.reasons
}

func (r *Refusal) Error() string { return r.messages[0] }

// Status returns a status that carries the reasons, and that preemption cannot resolve. That of nil is success.
func (r *Refusal) Status() *fwk.Status {
	if r == nil {
		return nil
	}
	// A status puts its error's message before its other reasons.
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, r.messages[1:]...).WithError(r)
}

// StatusOf returns the status for an error that keeps a pod off every node. It carries the reasons of a Refusal.
func StatusOf(err error) *fwk.Status {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status()
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
}

// In returns the reasons that a status carries, or else its messages as Text.
func In(status *fwk.Status) []Reason {
	if refusal, ok := errors.AsType[*Refusal](status.AsError()); ok {
		return refusal.reasons
	}
	var reasons []Reason
	for _, message := range status.Reasons() {
		reasons = append(reasons, Text(message))
	}
	return reasons
}
