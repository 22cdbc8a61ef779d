package reason

import (
	"errors"
	"slices"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
)

func TestWording(t *testing.T) {
	for _, tc := range []struct {
		reason             Reason
		message, one, many string
	}{
		{Words{Lack, "a shim", "match pool in (a,b)"}, "node(s) lack a shim (match pool in (a,b))", "lacks a shim", "lack a shim"},
		{Words{Verb: Are, Problem: "cordoned"}, "node(s) are cordoned", "is cordoned", "are cordoned"},
		{Words{Problem: "the name is bad", Fix: "mend it"}, "the name is bad (mend it)", "the name is bad", "the name is bad"},
		{Text("node(s) had no port (80)"), "node(s) had no port (80)", "had no port (80)", "had no port (80)"},
	} {
		if w := tc.reason.Words(); Message(tc.reason) != tc.message || w.OfOne() != tc.one || w.OfMany() != tc.many {
			t.Errorf("%+v reads %q, %q and %q", tc.reason, Message(tc.reason), w.OfOne(), w.OfMany())
		}
	}
}

func TestAStatusCarriesItsReasons(t *testing.T) {
	first, second := Words{Verb: Are, Problem: "small"}, Words{Lack, "a shim", "add it"}
	for name, tc := range map[string]struct {
		status   *fwk.Status
		reasons  []Reason
		messages []string
	}{
		"two reasons":    {Refuse(first, second).Status(), []Reason{first, second}, []string{"node(s) are small", "node(s) lack a shim (add it)"}},
		"as an error":    {StatusOf(Refuse(first)), []Reason{first}, []string{"node(s) are small"}},
		"a plain error":  {StatusOf(errors.New("no")), []Reason{Text("no")}, []string{"no"}},
		"another plugin": {fwk.NewStatus(fwk.Unschedulable, "a", "b"), []Reason{Text("a"), Text("b")}, []string{"a", "b"}},
	} {
		if !tc.status.IsRejected() || !slices.Equal(In(tc.status), tc.reasons) || !slices.Equal(tc.status.Reasons(), tc.messages) {
			t.Errorf("%s: %v carries %v", name, tc.status, In(tc.status))
		}
	}
	if !Refuse().Status().IsSuccess() {
		t.Error("a node was refused for no reason")
	}
}
