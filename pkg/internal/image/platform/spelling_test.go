package platform

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

func TestANodeIsTheSameUnderAnySpelling(t *testing.T) {
	of := func(names [3]string) Node {
		node := &v1.Node{}
		node.Labels = map[string]string{
			v1.LabelOSStable: names[0], v1.LabelArchStable: names[1], apis.LabelArchVariant: names[2],
			v1.LabelWindowsBuild: "10.0.17763", x86LevelLabel + "2": "true",
		}
		return NodeOf(node)
	}
	for odd, usual := range map[[3]string][3]string{
		{"Linux", "amd64"}:       {linux, amd64},
		{"Windows", "AMD64"}:     {windows, amd64},
		{"linux", "x86_64"}:      {linux, amd64},
		{"linux", "aarch64"}:     {linux, arm64},
		{"linux", "i386"}:        {linux, i386},
		{"linux", "armel"}:       {linux, arm, "v6"},
		{"linux", "armhf", "v6"}: {linux, arm, "v6"},
		{"LINUX", ""}:            {linux, ""},
	} {
		if of(odd) != of(usual) {
			t.Errorf("%q is %#v, want %#v", odd, of(odd), of(usual))
		}
	}
}
