package fleet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/fleet"
)

func TestALostMemberFailsOverAndReturns(t *testing.T) {
	s := evenTen(t)
	s.Member("b").Cut()
	s.says(v1alpha1.ReasonPodsUnavailable, "member b is not Ready, and keeps its share")
	s.barrier()
	s.bound("web-deployment", "a=5 b=5")

	s.split("a=50,b=50", "spec: {rebalance: {failoverAfter: 3s, settleTime: 2s}}")
	s.bound("web-deployment", "a=10")
	s.until(func() error { return s.runs("a", "app=web", 10) })
	s.sums("web", 10)
	s.told("web", "FailedOver", "member b has not been Ready")
	s.ready("web", "a=10 b=5")

	x := s.follow("web")
	s.must(s.Member("b").Restore())
	s.ready("web", "a=5 b=5")
	s.says(v1alpha1.ReasonOnTarget, "")
	s.sums("web", 10)
	x.stayed(10, 15)
}

func TestAHungMemberDelaysNobodyElse(t *testing.T) {
	s := evenTen(t)
	s.must(s.Member("b").Hang())
	s.hub.Kill()
	s.startHub()
	s.edit("web", "spec: {replicas: 12}")
	s.bound("web-deployment", "a=6 b=5")
	s.barrier()
	s.says(v1alpha1.ReasonMemberUnreadable, "member b cannot be read")
	s.bound("web-deployment", "a=6 b=5")
	if ready, err := s.Member("b").Ready(s.ctx); !ready {
		t.Fatalf("b was lost too soon for the test to prove anything: %v", err)
	}
	s.must(s.Member("b").Restore())
	s.ready("web", "a=6 b=6")
}

func TestAMemberThatForbidsTheHubIsNotFull(t *testing.T) {
	e := setup(t)
	_, err := e.InstallHub(e.ctx)
	e.must(err)
	grant := func() { e.must(e.Member("b").ApplyYAML(e.ctx, "", manifests.HubMember)) }
	e.must(e.Member("b").Objects.DeleteAllOf(e.ctx, &rbacv1.ClusterRoleBinding{}, client.MatchingLabels{"app.kubernetes.io/name": "berth"}))
	t.Cleanup(grant)
	s := &scene{env: e}
	s.startHub()
	defer func() { s.hub.Stop() }()
	s.deploy("web", 4, "multi", onto("a,b"))
	s.told("web", v1alpha1.ReasonMemberUnreadable, "forbidden")
	s.bound("web-deployment", "a=2")
	grant()
	s.ready("web", "a=2 b=2")
}

func TestAnIdleHubWritesOnlyItsLease(t *testing.T) {
	s := evenTen(t)
	s.deploy("short", 4, "multi")
	s.ready("short", "a=2 b=2")
	s.sums("short", 4)
	s.until(func() error {
		return differs("groups", fmt.Sprint(s.says(v1alpha1.ReasonOnTarget, "").GroupCount), "2")
	})
	s.until(func() error { // The division of its rollouts comes last.
		var short appsv1.Deployment
		err := s.Member("b").Objects.Get(s.ctx, client.ObjectKey{Namespace: s.ns, Name: "short"}, &short)
		return errors.Join(err, differs("b waits its turn", fmt.Sprint(short.Spec.Paused), "true"))
	})
	s.hub.Stop()
	from := s.Hub.AuditOffset()
	s.startHub("--leader-elect")
	var others []testbed.Call
	s.until(func() error {
		calls, err := s.Hub.Calls(from)
		writes := slices.DeleteFunc(calls, func(c testbed.Call) bool { return c.Account != fleet.HubUser || !c.Writes() })
		others = slices.DeleteFunc(slices.Clone(writes), func(c testbed.Call) bool { return c.Resource == "leases" })
		if renewals := len(writes) - len(others); err == nil && renewals < 5 {
			err = fmt.Errorf("the lease was written %d times", renewals)
		}
		return err
	})
	if len(others) > 0 {
		t.Errorf("it wrote %+v", others)
	}

	// Only the leader acts, and the other takes over.
	leader := s.hub
	s.startHub("--leader-elect")
	s.barrier()
	if strings.Contains(s.hub.Output(), "Splitting over") {
		t.Error("both hubs act")
	}
	leader.Stop()
	s.edit("web", "spec: {replicas: 4}")
	s.ready("web", "a=2 b=2")
}

func TestTheHubSaysWhyItCannotStart(t *testing.T) {
	e := setup(t)
	hub, hubErr := e.InstallHub(e.ctx)
	member, memberErr := e.Member("a").KubeconfigForUser("anybody")
	e.must(errors.Join(hubErr, memberErr))
	for want, args := range map[string][]string{
		"is not a Karmada control plane":        {"--kubeconfig", member},
		`resource "widgets"`:                    {"--kubeconfig", hub, "--resources=widgets"},
		`"namespaces": it is not namespaced`:    {"--kubeconfig", hub, "--resources=namespaces"},
		"listing secrets: secrets is forbidden": {"--kubeconfig", hub, "--resources=secrets"},
		`namespace "nowhere" does not exist`:    {"--kubeconfig", hub, "--leader-elect", "--leader-elect-resource-namespace=nowhere"},
	} {
		ctx, cancel := context.WithTimeout(e.ctx, testbed.Timeout)
		cmd := exec.CommandContext(ctx, filepath.Join(root, "bin/berth"), append([]string{"hub"}, args...)...)
		output, _ := cmd.CombinedOutput()
		if cancel(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) {
			t.Errorf("it ended with %v and said %q, want %q", cmd.ProcessState, output, want)
		}
	}
}

func TestARefusedWriteIsReported(t *testing.T) {
	s := evenTen(t)
	policy := patched[admissionv1.ValidatingAdmissionPolicy](s, `{metadata: {name: frozen}, spec: {validations: [{expression: "request.userInfo.username != 'berth-hub'", message: frozen}],
  matchConstraints: {resourceRules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], operations: [UPDATE], resources: [resourcebindings]}]}}}`)
	s.must(s.Hub.Apply(s.ctx, "", policy, patched[admissionv1.ValidatingAdmissionPolicyBinding](s, "{metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}")))
	thaw := func() { s.must(client.IgnoreNotFound(s.Hub.Objects.Delete(s.ctx, policy))) }
	t.Cleanup(thaw)
	replicas := 10
	s.until(func() error { // The API server takes a moment to load the policy.
		replicas = 22 - replicas
		s.edit("web", fmt.Sprintf("spec: {replicas: %d}", replicas))
		return differs("the hub was refused", fmt.Sprint(strings.Contains(s.hub.Output(), "frozen")), "true")
	})
	s.edit("web", "spec: {replicas: 14}")
	s.says(v1alpha1.ReasonNotPropagated, "frozen")
	thaw()
	s.ready("web", "a=7 b=7")
	s.says(v1alpha1.ReasonOnTarget, "")
}

func TestAnEditEmptiesALostMember(t *testing.T) {
	s := evenTen(t)
	s.Member("b").Cut()
	s.says(v1alpha1.ReasonPodsUnavailable, "member b is not Ready, and keeps its share")
	s.split("a=100,b=0")
	s.bound("web-deployment", "a=10")
	s.until(func() error { return s.runs("a", "app=web", 10) })
	s.sums("web", 10)
	s.must(s.Member("b").Restore())
	s.ready("web", "a=10")
	if !strings.Contains(s.hub.Output(), `"Read a member" member="a"`) {
		t.Errorf("the log does not name the member:\n%s", s.hub.Output())
	}
}
