package home

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

var spotInA = Home{Key: "type", Domain: "spot", ZoneKey: "zone", Zone: "a"}

func podOf(t *testing.T, selector map[string]string, terms string) *v1.Pod {
	t.Helper()
	var parsed []v1.NodeSelectorTerm
	if err := yaml.UnmarshalStrict([]byte(terms), &parsed); err != nil {
		t.Fatal(err)
	}
	pod := &v1.Pod{Spec: v1.PodSpec{NodeSelector: selector}}
	workload.SetRequiredTerms(&pod.Spec, parsed)
	return pod
}

const (
	inAB      = "{matchExpressions: [{key: zone, operator: In, values: [a, b]}]}"
	inC       = "{matchExpressions: [{key: zone, operator: In, values: [c]}]}"
	notSpot   = "{matchExpressions: [{key: type, operator: NotIn, values: [spot]}]}"
	otherwise = "{matchExpressions: [{key: disk, operator: Exists}]}"
)

func TestAHomeLeavesEveryNodeOpenAndCanBeStripped(t *testing.T) {
	elsewhere := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelOSStable: "linux", "type": "other", "zone": "b", "pool": "web"}}}
	for _, terms := range []string{"[]", "[" + inAB + "]", "[" + inC + "," + inAB + "]", "[" + inAB + "," + inAB + "]", "[{}," + inAB + "]"} {
		for _, pin := range []Why{Unpinned, ForStrict, ForRepair} {
			pod := podOf(t, map[string]string{"pool": "web"}, terms)
			original := pod.DeepCopy()
			Gate(pod)
			gated := len(workload.RequiredTerms(&pod.Spec))
			Give(pod, spotInA, nil)
			Pin(pod, pin)
			Ungate(pod)
			given := workload.RequiredTerms(&pod.Spec)
			if first := given[gated/2-1].MatchExpressions; len(given) != gated || !cmp.Equal(first[1:], spotInA.Requirements()) || Of(pod) != spotInA || IsGated(pod) {
				t.Errorf("%s: got %v", terms, pod)
			}
			if open, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(elsewhere); open != (pin == Unpinned) {
				t.Errorf("%s with the pin %q: may spill is %t", terms, pin, open)
			}
			if diff := cmp.Diff(original, Stripped(pod), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s with the pin %q:\n%s", terms, pin, diff)
			}
		}
	}
}

func TestAPodsOwnSelectorIsNotTakenForAPin(t *testing.T) {
	for _, pin := range []Why{ForStrict, ForRepair} {
		pod := podOf(t, map[string]string{"zone": "a"}, "[]")
		Gate(pod)
		Give(pod, spotInA, nil)
		if Pin(pod, pin); Stripped(pod).Spec.NodeSelector["zone"] != "a" || !slices.Equal(Listed(pod, "zone"), []string{"a"}) {
			t.Errorf("the pin %q cost the pod its selector", pin)
		}
	}
}

func TestWhatAPodsOwnSpecAllows(t *testing.T) {
	for _, tc := range []struct {
		selector map[string]string
		terms    string
		suits    bool
		zones    []string
	}{
		{nil, "[]", true, nil},
		{nil, "[" + inAB + "]", true, []string{"a", "b"}},
		{nil, "[" + inC + "]", false, []string{"c"}},
		{nil, "[" + inC + "," + inAB + "]", true, []string{"a", "b", "c"}},
		{nil, "[" + inC + "," + otherwise + "]", true, nil},
		{nil, "[" + notSpot + "]", false, nil},
		{map[string]string{"zone": "b"}, "[" + inAB + "]", false, []string{"b"}},
	} {
		pod := podOf(t, tc.selector, tc.terms)
		Gate(pod)
		if suits, zones := spotInA.Suits(pod), Listed(pod, "zone"); suits != tc.suits || !slices.Equal(zones, tc.zones) {
			t.Errorf("%v %s: suits is %t, and the zones are %v", tc.selector, tc.terms, suits, zones)
		}
	}
}
