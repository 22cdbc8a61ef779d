package decision

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

func TestDistribute(t *testing.T) {
	nobody := ruleOf("", "spec: {clusterSelector: {matchLabels: {region: typo}}}")
	for name, tc := range map[string]struct {
		rule                     *spread.Rule
		given                    func(*world)
		has, inUse, want, reason string
	}{
		"every selected member":         {ruleOf("a=100", onlyAB), nothing, "", "", "ab", onTarget},
		"a lost one, for its return":    {ruleOf("", onlyAB), lost("b"), "", "", "ab", onTarget},
		"out of the selector":           {ruleOf("", onlyAB), nothing, "abc", "ab", "ab", onTarget},
		"but not before its pods":       {ruleOf("", onlyAB), nothing, "abc", "c", "abc", onTarget},
		"a selector that finds nobody":  {nobody, nothing, "ab", "", "ab", noRoom},
		"a misspelt member":             {ruleOf("a=50;bb=50", "spec: {clusterSelector: {matchLabels: {kubernetes.io/metadata.name: a}}}"), nothing, "ab", "", "ab", noRoom},
		"not to a tainted member":       {ruleOf(""), closed("b", clusters.Tainted), "", "", "ac", onTarget},
		"unless it runs the pods":       {ruleOf(""), closed("b", clusters.Tainted), "", "b", "abc", onTarget},
		"or has it already":             {ruleOf(""), closed("b", clusters.Tainted), "b", "", "abc", onTarget},
		"out of a member being drained": {ruleOf(""), closed("b", clusters.Draining), "abc", "", "ac", onTarget},
		"a member without the API":      {ruleOf(""), closed("b", clusters.NoAPI), "", "", "ac", v1alpha1.ReasonNotPropagated},
		"a copy that is not made yet":   {ruleOf(""), func(w *world) { w.in("b").silent = true }, "abc", "", "abc", v1alpha1.ReasonSettling},
		"a member that has its own":     {ruleOf(""), func(w *world) { w.in("b").failure = "exists" }, "abc", "", "abc", v1alpha1.ReasonNotPropagated},
	} {
		w := newWorld(t, 0, nil)
		tc.given(w)
		whole := &Whole{Rule: tc.rule, Counts: clusters.Counts{}, Copies: map[string]Copy{}, InUse: func(member string) bool { return strings.Contains(tc.inUse, member) }}
		for _, c := range w.members {
			whole.Members, whole.Copies[c.Name] = append(whole.Members, c.Member), Copy{Applied: !c.silent, Failure: c.failure}
			if strings.Contains(tc.has, c.Name) {
				whole.Counts[c.Name] = 0
			}
		}
		if d := Distribute(whole); !slices.Equal(d.Counts.Names(), strings.Split(tc.want, "")) || d.Status.Reason != tc.reason {
			t.Errorf("%s: got %v, %s; want %s, %s", name, d.Counts.Names(), d.Status.Reason, tc.want, tc.reason)
		}
	}
}
