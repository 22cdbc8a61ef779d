package spread_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const forClusters = "spec: {clusterSelector: {}}"

func TestTheRuleOfAnObjectOnAHub(t *testing.T) {
	var rules spread.HubRules
	rules.Put(logr.Discard(), "shop", f.With(f.Policy("shop"), forClusters))
	rules.Put(logr.Discard(), "prod", f.With(f.Policy("shop"), forClusters, "{metadata: {name: prod}, spec: {priority: 1, namespaceSelector: {matchLabels: {env: prod}}}}"))
	rules.Put(logr.Discard(), "nodes", f.Policy("nodes"))
	rules.Put(logr.Discard(), "default", f.With(f.Policy("default"), forClusters, "spec: {overridable: true}"))
	shop := f.Label("app", "shop")
	configMap := func(patches ...string) workload.Object { return f.With(&v1.ConfigMap{}, patches...) }
	clustersOf := func(text string) string { return f.Annotation(apis.AnnotationSpreadClusters, text) }
	for name, tc := range map[string]struct {
		kind   string
		object workload.Object
		env    string
		want   string
	}{
		"by its own labels":             {"ConfigMap", configMap(shop), "", `SchedulePolicy "shop" []`},
		"not by its pods' labels":       {"Deployment", f.Deployment("shop", 1, f.Multi), "", "none"},
		"by priority and namespace":     {"ConfigMap", configMap(shop), "prod", `SchedulePolicy "prod" [shop]`},
		"not by a policy for nodes":     {"ConfigMap", configMap(f.Label("app", "nodes")), "", "none"},
		"a policy over an annotation":   {"ConfigMap", configMap(shop, clustersOf("a=b")), "", `SchedulePolicy "shop"`},
		"an annotation over a default":  {"ConfigMap", configMap(f.Label("app", "default"), clustersOf("a")), "", "annotation berth.dev/spread-clusters [default]"},
		"an annotation":                 {"ConfigMap", configMap(clustersOf("b, a")), "", "annotation berth.dev/spread-clusters [] kubernetes.io/metadata.name in (a,b)"},
		"Nova's":                        {"ConfigMap", configMap(f.Annotation(apis.AnnotationNovaSpreadOnto, "a,b")), "", "annotation nova.elotl.co/spread-onto"},
		"on the template":               {"Deployment", f.Deployment("web", 1, f.Multi, clustersOf("a")), "", "annotation berth.dev/spread-clusters"},
		"a bad one":                     {"ConfigMap", configMap(clustersOf("a=many")), "", "annotation berth.dev/spread-clusters is invalid"},
		"Kubernetes' namespaces":        {"ConfigMap", configMap(shop, f.In("kube-system")), "", "none"},
		"Karmada's namespaces":          {"ConfigMap", configMap(shop, f.In("karmada-cluster")), "", "none"},
		"an object with a controller":   {"ConfigMap", configMap(shop, f.OwnedBy("v1", "Thing", "t")), "", "none"},
		"the root certificate":          {"ConfigMap", configMap(shop, "metadata: {name: kube-root-ca.crt}"), "", "none"},
		"a default ServiceAccount":      {"ServiceAccount", f.With(&v1.ServiceAccount{}, shop, "metadata: {name: default}"), "", "none"},
		"the API server's Service":      {"Service", f.With(&v1.Service{}, shop, "metadata: {namespace: default, name: kubernetes}"), "", "none"},
		"another kind with such a name": {"ConfigMap", configMap(shop, "metadata: {name: default}"), "", `SchedulePolicy "shop"`},
	} {
		got := "none"
		if choice, err := rules.Choose(tc.kind, tc.object, labels.Set{"env": tc.env}); err != nil {
			got = err.Error()
		} else if choice.Rule != nil {
			got = fmt.Sprint(choice.Rule, " ", choice.Shadowed, " ", choice.Rule.ClusterSelector)
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAHubPolicysChangeNamesTheObjectsThatItAffects(t *testing.T) {
	var rules spread.HubRules
	first := f.With(f.Policy("old"), forClusters)
	edited := f.With(f.Policy("new"), forClusters, "metadata: {name: old, generation: 2}")
	affected := func(test func(_, _ labels.Set) bool) (apps []string) {
		for _, app := range []string{"old", "new", "other"} {
			if test != nil && test(labels.Set{"app": app}, nil) {
				apps = append(apps, app)
			}
		}
		return apps
	}
	got := fmt.Sprint(affected(rules.Put(logr.Discard(), "old", first)), affected(rules.Put(logr.Discard(), "old", first.DeepCopy())), affected(rules.Put(logr.Discard(), "old", edited)))
	if rule := rules.RuleOf(edited); got != "[old] [] [old new]" || rules.RuleOf(first) != nil || !rule.Automatic || rule.FailoverAfter.Minutes() != 5 {
		t.Errorf("got %s and %+v", got, rule)
	}
	if got := affected(rules.Put(logr.Discard(), "old", nil)); len(got) != 1 || rules.Policy("old") != nil || len(rules.Policies()) > 0 {
		t.Errorf("after its deletion: %v", got)
	}
}

func TestOneClusterIgnoresAHubsPolicy(t *testing.T) {
	pod := f.Pod("web", f.Multi)
	resolver := f.Open(t, f.Cluster(f.Objects{pod, f.With(f.Policy("web", "a=100"), forClusters)})).Resolver
	if group, err := resolver.GroupOf(pod); group != nil || err != nil || resolver.Policy("web") != nil || len(resolver.Policies()) > 0 {
		t.Errorf("got %+v, %v", group, err)
	}
}
