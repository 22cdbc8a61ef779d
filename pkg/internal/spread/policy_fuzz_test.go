package spread_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// answer is a server that has one.
type answer string

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(a)))}, nil
}

// stored returns a policy with this spec as Berth's client reads it.
func stored(t *testing.T, spec string) *v1alpha1.SchedulePolicy {
	client, err := spread.NewClient(&rest.Config{Host: "127.0.0.1", Transport: answer(fmt.Sprintf(
		`{"apiVersion": "berth.dev/v1alpha1", "kind": "SchedulePolicyList", "items": [{"metadata": {"name": "odd", "uid": "odd"}, "spec": %s}]}`, spec))})
	f.Must(t, err)
	list, err := client.List(t.Context(), metav1.ListOptions{})
	f.Must(t, err)
	return &list.Items[0]
}

func TestWhichPodsAnInvalidPolicyKeepsUnsplit(t *testing.T) {
	const web, noSplit = `"resourceSelectors": {"labelSelectors": [{"matchLabels": {"app": "web"}}]}`, `"spreadConstraints": {"preempt": 1}`
	const even = `"spreadConstraints": {"topologyKey": "zone"}`
	for name, tc := range map[string]struct{ spec, want string }{
		"a valid one":                  {`"priority": 2,` + web + "," + even, "odd db"},
		"those that it would win":      {`"priority": 2,` + web + "," + noSplit, "- db"},
		"none that it would lose":      {`"priority": 0,` + web + "," + noSplit, "web db"},
		"its priority is unknown":      {`"priority": 3000000000,` + web + "," + even, "- db"},
		"its selector is unreadable":   {`"priority": 2, "resourceSelectors": [],` + even, "- -"},
		"its selector is invalid":      {`"priority": 2, "resourceSelectors": {"labelSelectors": [{"matchLabels": {"-": ""}}]},` + even, "- -"},
		"its shares are no split":      {`"priority": 2,` + web + `, "spreadConstraints": {"topologyKey": "zone", "percentageSplit": [{"percentage": -1}]}`, "- db"},
		"none, if it is for clusters":  {`"priority": 2, "clusterSelector": 1,` + web + "," + even, "web db"},
		"none of any other namespaces": {`"priority": 2, "namespaceSelector": {"matchLabels": {"a": "b"}},` + web + "," + noSplit, "web db"},
	} {
		const first = "spec: {priority: 1}"
		sim := f.Open(t, f.Cluster(f.Objects{stored(t, "{"+tc.spec+"}"), f.With(f.Policy("web"), first), f.With(f.Policy("db"), first)}))
		var rules []string
		for _, app := range []string{"web", "db"} {
			group, err := sim.Resolver.GroupOf(f.Pod(app, f.Multi))
			f.Must(t, err)
			if rules = append(rules, "-"); group != nil {
				rules[len(rules)-1] = group.Rule.Policy
			}
		}
		if got := strings.Join(rules, " "); got != tc.want {
			t.Errorf("%s: the pods follow %q, want %q", name, got, tc.want)
		}
	}
}

// FuzzPolicy wants any stored spec to be read, and then to be either a split that can be worked out or an error that names it.
func FuzzPolicy(fuzz *testing.F) {
	property.Seed(fuzz, `{"priority": 1, "overridable": true, "clusterSelector": {}, "namespaceSelector": {"matchLabels": {}}, "groupBy": {"labelKey": "team"},
		"resourceSelectors": {"labelSelectors": [{}, {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}]},
		"spreadConstraints": {"topologyKey": "zone", "evenAcross": "rack", "percentageSplit": [
			{"topologyValue": "a", "percentage": 70, "minReplicas": 1, "maxReplicas": 9}, {"topologyValue": "b", "percentage": 30}]},
		"rebalance": {"mode": "Automatic", "settleTime": "5m", "failoverAfter": "1h", "maxSurge": 1, "maxUnavailable": 1}}`, "[]", "null")
	fuzz.Fuzz(func(t *testing.T, spec string) {
		if !json.Valid([]byte(spec)) {
			t.Skip("no server stores it")
		}
		policy := stored(t, spec)
		policy.Spec.ClusterSelector = &v1alpha1.LabelSelector{}
		var rules spread.HubRules
		rules.Put(logr.Discard(), policy.Name, policy)
		rule := rules.RuleOf(policy)
		choice, err := rules.Choose("Pod", f.Pod("web", f.Multi), nil)
		if rule.Invalid != nil {
			if choice.Rule != nil || (err != nil && !strings.Contains(err.Error(), `"odd" is invalid`)) {
				t.Fatalf("chose %v, with the error %v", choice.Rule, err)
			}
			return
		}
		f.Must(t, err)
		sequence, total := split.New("web", rule.Shares), 0
		for d, count := range sequence.Counts(20) {
			if total += count; count > sequence.Shares[d].Max || total > 20 {
				t.Fatalf("20 pods are split %v", sequence.Counts(20))
			}
		}
	})
}
