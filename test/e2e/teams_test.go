package e2e

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

func teamPolicy(name, shares string, more ...string) *v1alpha1.NamespacedSchedulePolicy {
	return (*v1alpha1.NamespacedSchedulePolicy)(policy(name, shares, more...))
}

// expectTeamCondition is expectCondition for the policy web of the test's namespace.
func (e *env) expectTeamCondition(conditionType, reason string, texts ...string) v1alpha1.SchedulePolicyStatus {
	e.Helper()
	const name = "web"
	var p v1alpha1.NamespacedSchedulePolicy
	e.until(func() error {
		e.must(e.Objects.Get(e.ctx, client.ObjectKey{Namespace: e.ns, Name: name}, &p))
		c := meta.FindStatusCondition(p.Status.Conditions, conditionType)
		if c == nil || c.ObservedGeneration != p.Generation || c.Reason != reason {
			return fmt.Errorf("policy %s at generation %d is not %s: %+v", name, p.Generation, reason, p.Status)
		}
		return contains(c.Message, texts...)
	})
	return p.Status
}

// tenant returns the kubeconfig of someone who has one of Kubernetes' own roles in the test's namespace, and no more.
func (e *env) tenant(role string) string {
	e.Helper()
	e.apply(&v1.ServiceAccount{ObjectMeta: named(role)}, &rbacv1.RoleBinding{
		ObjectMeta: named(role), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: e.ns, Name: role}},
	})
	kubeconfig, err := e.KubeconfigFor(e.ctx, e.ns, role)
	e.must(err)
	return kubeconfig
}

func TestATeamsOwnPolicy(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	other := e.in(e.namespace())
	e.applyPolicy(policy("web", "a=50,b=50", "overridable: true"))
	e.apply(deployment("web", 4, multi))
	other.apply(deployment("web", 4, multi))
	e.expect("web", zone, "a:2 b:2")
	other.expect("web", zone, "a:2 b:2")

	e.apply(teamPolicy("web", "a=25,b=75"))
	e.expect("web", zone, "a:1 b:3")
	e.expectTeamCondition(v1alpha1.ConditionOverlapping, "SamePods", "web (loses)")
	if status := e.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget); status.PodCount != 4 || strings.Contains(fmt.Sprint(status), other.ns) {
		t.Errorf("its status tells of more than its namespace: %+v", status)
	}
	e.expectCondition("web", v1alpha1.ConditionOverlapping, "SamePods", e.ns+"/web (wins)")
	e.expectVerdict("web", "a:2 b:2", v1alpha1.ReasonOnTarget)
	e.expectMetric(1, "berth_split_moves_total", `policy="(namespaced)"`)
	e.expectExit(e.cli("status", "-n", e.ns), 0, "(policy "+e.ns+"/web): OnTarget")

	e.applyPolicy(policy("web", "a=50,b=50"))
	e.expect("web", zone, "a:2 b:2")
	e.expectTeamCondition(v1alpha1.ConditionOverlapping, "SamePods", "web (wins)")
}

func TestAnAnnotationAgainstAPolicy(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(policy("web", "a=100", "overridable: true"))
	e.apply(onto("b", deployment("web", 2, multi)))
	e.expect("web", zone, "b:2")
	e.expectCondition("web", v1alpha1.ConditionOverlapping, "SamePods", "an annotation (wins)")
	e.expectEvents("AnnotationOverridden", 0)

	e.applyPolicy(policy("web", "a=100"))
	e.expect("web", zone, "a:2")
	e.expectEvents("AnnotationOverridden", 1, `SchedulePolicy "web" prevails`)
}

func TestTenantsRightsToPolicies(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.mayBeForbidden = true
	viewer, editor, manifest := e.tenant("view"), e.tenant("edit"), e.manifest(teamPolicy("web", "a=25,b=75"))
	e.until(func() error {
		return contains(e.kubectl(manifest, "--kubeconfig", editor, "-n", e.ns, "apply", "-f", "-").String(), "exit 0")
	})
	e.apply(deployment("web", 4, multi), onto("a=2,b=1", deployment("annotated", 3, multi)))
	e.expect("web", zone, "a:1 b:3")
	e.expect("annotated", zone, "a:2 b:1")
	e.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget)
	e.expectExit(e.kubectl("", "--kubeconfig", viewer, "-n", e.ns, "get", "namespacedschedulepolicies"), 0, "OnTarget")
	e.expectExit(e.kubectl("", "--kubeconfig", viewer, "-n", e.ns, "delete", "namespacedschedulepolicy", "web"), 1, "forbidden")
	e.expectExit(e.kubectl("", "--kubeconfig", editor, "-n", e.ns, "patch", "namespacedschedulepolicy", "web", "--subresource=status", "--type=merge", "-p", "{}"), 1, "forbidden")
	e.expectExit(e.cli("status", "-n", e.ns, "--kubeconfig", viewer), 0,
		"Deployment/annotated", "a 2/2, b 1/1", "Deployment/web", "a 1/1, b 3/3", "no permission to list nodes", "no permission to list schedulepolicies")
}

func TestWhatATeamsPolicyMayNotSay(t *testing.T) {
	e := setup(t)
	for field, more := range map[string]string{"namespaceSelector": "{}", "clusterSelector": "{}", "overridable": "true"} {
		manifest := e.manifest(teamPolicy("web", "a=100", field+": "+more))
		e.expectExit(e.kubectl(manifest, "-n", e.ns, "apply", "-f", "-"), 1, "spec."+field)
		e.expectExit(e.run(manifest, "berth", "plan", "-f", "-"), 2, "spec."+field)
	}
}

func TestWithoutTheCRDOfTeamsPolicies(t *testing.T) {
	e := setupAlone(t)
	e.must(e.Install(e.ctx))
	e.expectExit(e.kubectl("", "delete", "crd", "namespacedschedulepolicies.berth.dev"), 0)
	e.apply(zoned("a1")[0], zoned("b1")[0])
	e.start().applyPolicy(policy("web", "b=100", "overridable: true"))
	e.apply(deployment("web", 2, multi))
	e.expect("web", zone, "b:2")
	e.must(contains(e.berth.Output(), "NamespacedSchedulePolicy CRD is not installed"))

	e.must(e.Install(e.ctx))
	e.until(func() error { return e.Apply(e.ctx, e.ns, teamPolicy("web", "a=100")) })
	e.expect("web", zone, "a:2")
}
