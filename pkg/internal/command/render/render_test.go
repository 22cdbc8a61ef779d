package render

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

func TestControlCharactersNeverGetOut(t *testing.T) {
	const hostile = "a\x1b[2J\r\n\t\u009b\x7f\u202eb"
	var lines, asJSON, asYAML strings.Builder
	p := NewPrinter(&lines)
	p.Linef(Bad, "%s", hostile)
	p.Table("", Cells(Good, hostile, "\xff\x9b"))
	if Data(&asJSON, false, hostile) != nil || Data(&asYAML, true, hostile) != nil {
		t.Fatal("cannot encode")
	}
	for _, out := range []string{lines.String(), asJSON.String(), asYAML.String()} {
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unsafe(r) }) || strings.Contains(out, "\x9b") {
			t.Errorf("got out: %q", out)
		}
	}
	for _, data := range []string{asJSON.String(), asYAML.String()} {
		var back string
		if err := yaml.Unmarshal([]byte(data), &back); err != nil || back != hostile {
			t.Errorf("%s reads back as %q, %v", data, back, err)
		}
	}
}

func TestSplit(t *testing.T) {
	var out strings.Builder
	NewPrinter(&out).Split(Split{Workload: "Deployment/web", Policy: "web", TopologyKey: "zone", GroupStatus: v1alpha1.GroupStatus{
		Namespace: "shop", Name: "ReplicaSet/web-1", Reason: "NoRoom", Outside: 1, Pending: 2,
		Domains: []v1alpha1.DomainStatus{{Value: "a", Actual: 4, Target: 2}, {Value: "b", Actual: 3, Target: 8}},
	}})
	const want = `Deployment/web (ReplicaSet/web-1) in shop, by zone (policy web): NoRoom
  a             4/2   ██▓▓
  b             3/8   ███░░░░░
  (elsewhere)   1/0   ▓
  (pending)     2
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}
