package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

const teamCRD = "namespacedschedulepolicies.berth.dev"

// badNumber is a part of a spec that an API server may store, and that fits no field of Berth's.
type badNumber struct{ field, share, more string }

var (
	tooLarge = []badNumber{
		{"maxReplicas", `, "maxReplicas": 9999999999`, ""},
		{"priority", "", `"priority": 3000000000,`},
		{"priority", "", `"priority": -3000000000,`},
		{"minReplicas", `, "minReplicas": 1e30`, ""},
		{"maxSurge", "", `"rebalance": {"maxSurge": 2147483648},`},
		{"maxUnavailable", "", `"rebalance": {"maxUnavailable": 2147483648},`},
	}
	// Only a CEL rule could refuse this on every server, and that would also refuse each later write to a stored one.
	almostWhole = badNumber{"maxReplicas", `, "maxReplicas": 55.00000000000001`, ""}
)

func teamPolicyText(share, more string) string {
	return fmt.Sprintf(`{"apiVersion": "berth.dev/v1alpha1", "kind": "NamespacedSchedulePolicy", "metadata": {"name": "web"}, "spec": {%s
		"resourceSelectors": {"labelSelectors": [{"matchLabels": {"app": "web"}}]},
		"spreadConstraints": {"topologyKey": %q, "percentageSplit": [{"topologyValue": "b", "percentage": 100%s}]}}}`, more, zone, share)
}

// storeUnchecked stores a team's policy as a server with a laxer schema would have, and then puts the real schema back.
func (e *env) storeUnchecked(text string) {
	e.Helper()
	const path, lax = "/spec/versions/0/schema", `{"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}`
	strict := e.kubectl("", "get", "crd", teamCRD, "-o", "jsonpath={.spec.versions[0].schema}").stdout
	use := func(schema string) {
		e.expectExit(e.kubectl("", "patch", "crd", teamCRD, "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": %q, "value": %s}]`, path, schema)), 0)
	}
	use(lax)
	e.until(func() error { return equal(e.kubectl(text, "apply", "--validate=false", "-f", "-").stderr, "") })
	use(strict)
	e.until(func() error {
		return equal(e.kubectl(strings.Replace(teamPolicyText(tooLarge[0].share, ""), `"web"`, `"probe"`, 1), "create", "--dry-run=server", "-f", "-").code, 1)
	})
}

func TestAPolicyWithANumberThatFitsNoFieldIsRefused(t *testing.T) {
	e := setup(t)
	for _, bad := range tooLarge {
		e.expectExit(e.kubectl(teamPolicyText(bad.share, bad.more), "create", "--dry-run=server", "-f", "-"), 1, bad.field)
	}
	e.expectExit(e.kubectl(teamPolicyText(`, "maxReplicas": 2147483647`, `"priority": -2147483648,`), "create", "--dry-run=server", "-f", "-"), 0)
}

func TestAnUnreadablePolicyHarmsOnlyItself(t *testing.T) {
	e := setupAlone(t)
	e.must(e.Install(e.ctx))
	other := e.in(e.namespace())
	e.apply(zoned("a1")[0], zoned("b1")[0])
	e.start().applyPolicy(policy("web", "a=100", "overridable: true"))
	for i, bad := range []badNumber{tooLarge[0], tooLarge[1], almostWhole} {
		e.storeUnchecked(teamPolicyText(bad.share, bad.more))
		saysWhy := func() error {
			conditions := e.kubectl("", "get", teamCRD, "web", "-o", "jsonpath={.status.conditions}").stdout
			return contains(conditions, v1alpha1.ReasonInvalidPolicy, bad.field, fmt.Sprintf(`"observedGeneration":%d`, i+1))
		}
		e.until(saysWhy)
		other.apply(teamPolicy("web", fmt.Sprintf("a=%d,b=%d", 23+i, 77-i)))
		other.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonNoPods)

		// A new start meets it in a list, and must write its status under the real schema.
		e.expectExit(e.kubectl("", "patch", teamCRD, "web", "--subresource=status", "--type=merge", "-p", `{"status": null}`), 0)
		e.restart()
		e.until(saysWhy)
	}
	e.until(func() error { return contains(fmt.Sprint(e.events(v1alpha1.ReasonInvalidPolicy)), "maxReplicas") })

	// Its pods run, and follow neither what can be read of it nor the default below it.
	other.apply(deployment("web", 4, multi))
	other.expect("web", zone, "a:1 b:3")
	e.apply(deployment("web", 2, multi))
	e.expect("web", zone, "a:1 b:1")
	e.expectExit(e.cli("status", "-A"), 0, "Deployment/web in "+other.ns, "note: namespacedschedulepolicies test/web", "maxReplicas", "that it overrules", "Deployment/web in test is not split")
	e.expectExit(e.cli("explain", "deployment/web", "-n", e.ns), 0, "is not split", `NamespacedSchedulePolicy "test/web" is invalid`)

	e.expectExit(e.kubectl("", "label", teamCRD, "web", "still=editable"), 0)
	e.expectExit(e.kubectl(teamPolicyText("", ""), "apply", "-f", "-"), 0)
	e.expect("web", zone, "b:2")
	e.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget)
}
