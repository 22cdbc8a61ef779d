package home

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

var spotInA = Home{Key: "type", Domain: "spot", ZoneKey: "zone", Zone: "a"}

// inA says that home, and spotTerm the part of it that a strict split pins.
var (
	spotTerm = v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "type", Operator: v1.NodeSelectorOpIn, Values: []string{"spot"}}}}
	inA      = v1.NodeSelectorTerm{MatchExpressions: append(slices.Clip(spotTerm.MatchExpressions), v1.NodeSelectorRequirement{Key: "zone", Operator: v1.NodeSelectorOpIn, Values: []string{"a"}})}
)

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
		for i, pin := range []Why{Unpinned, ForStrict, ForRepair, ForScaleUp, ForStrict, ForScaleUp} {
			h := spotInA
			if i > 3 { // No nodeSelector can say this one.
				h.Domain = apis.OtherValues
			}
			pod := podOf(t, map[string]string{"pool": "web"}, terms)
			original := pod.DeepCopy()
			Gate(pod)
			gated := len(workload.RequiredTerms(&pod.Spec))
			Give(pod, h, inA)
			Pin(pod, pin, []v1.NodeSelectorTerm{spotTerm})
			Ungate(pod)
			given := workload.RequiredTerms(&pod.Spec)
			if first := given[gated/2-1].MatchExpressions; len(given) != gated || !cmp.Equal(first[1:], inA.MatchExpressions) || Of(pod) != h || IsGated(pod) {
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
		Give(pod, spotInA, inA)
		if Pin(pod, pin, nil); Stripped(pod).Spec.NodeSelector["zone"] != "a" || !slices.Equal(Listed(pod, "zone"), []string{"a"}) {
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
		if suits, zones := Suits([]v1.NodeSelectorTerm{inA}, pod), Listed(pod, "zone"); suits != tc.suits || !slices.Equal(zones, tc.zones) {
			t.Errorf("%v %s: suits is %t, and the zones are %v", tc.selector, tc.terms, suits, zones)
		}
	}
}

func TestAHomeThatIsTheAbsenceOfAValue(t *testing.T) {
	said := workload.RequiredTerms(&podOf(t, nil, "["+notSpot+"]").Spec)
	for requirement, want := range map[string]bool{
		"operator: In, values: [spot]": false, "operator: In, values: [spot, other]": true, "operator: Exists": true, "operator: DoesNotExist": true,
	} {
		if got := Suits(said, podOf(t, nil, "[{matchExpressions: [{key: type, "+requirement+"}]}]")); got != want {
			t.Errorf("%s: got %t", requirement, got)
		}
	}
}

func TestAPodWithASoftAffinityPrefersItsHome(t *testing.T) {
	const (
		apart = "podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone}}]},"
		own   = "nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: " + inC + "}, {weight: 5, preference: " + otherwise + "}]},"
	)
	for affinity, want := range map[string]string{own: "1 zone; 5 disk; ", apart: "100 type; ", apart + own: "100 type disk; 100 type; 1 zone; 5 disk; "} {
		pod := &v1.Pod{}
		if err := yaml.UnmarshalStrict([]byte("{"+affinity+"}"), &pod.Spec.Affinity); err != nil {
			t.Fatal(err)
		}
		original, got := pod.DeepCopy(), ""
		Gate(pod)
		Give(pod, spotInA, spotTerm)
		for _, term := range pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			got += fmt.Sprint(term.Weight)
			for _, r := range term.Preference.MatchExpressions {
				got += " " + r.Key
			}
			got += "; "
		}
		if diff := cmp.Diff(original, Stripped(pod), cmpopts.EquateEmpty()); got != want || diff != "" {
			t.Errorf("it prefers %q, want %q. Stripped:\n%s", got, want, diff)
		}
	}
}
