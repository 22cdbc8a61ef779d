package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/berth-scheduler/berth/test/testbed"
)

// setupWithServer gives a test a cluster of its own with Berth installed, whose API server has more flags.
func setupWithServer(t *testing.T, flags string) *env {
	t.Helper()
	opts, program := options, fmt.Sprintf("%q kube-apiserver", options.Sandbox)
	if opts.APIServer != "" {
		program = fmt.Sprintf("%q", opts.APIServer)
	}
	opts.APIServer = setup(t).file("kube-apiserver", fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", program, flags))
	cluster, err := testbed.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	e := newEnv(t, cluster)
	e.ns = "test"
	e.must(errors.Join(e.CreateNamespace(e.ctx, e.ns, nil), e.Install(e.ctx)))
	return e
}

func needsOwnServer(t *testing.T) {
	if options.APIServer != "" {
		t.Skip("this test needs the gates of the Kubernetes inside Berth")
	}
}

func (e *env) applyText(text string) {
	e.Helper()
	objects, err := testbed.Decode([]byte(text))
	e.must(err)
	e.apply(objects...)
}

func TestNoHalfGangIsBound(t *testing.T) {
	needsOwnServer(t)
	for name, flags := range map[string]string{
		"GenericWorkload": "--feature-gates=GenericWorkload=true --runtime-config=scheduling.k8s.io/v1beta1=true",
		"every gate":      "--feature-gates=AllAlpha=true,AllBeta=true --runtime-config=api/all=true",
	} {
		t.Run(name, func(t *testing.T) {
			e := setupWithServer(t, flags)
			e.apply(holding(2, zoned("a1")[0]))
			e.berth = e.replica()
			e.applyText(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: gang}, spec: {schedulingPolicy: {gang: {minCount: 4}}}}`)
			gang := onto("a,b", deployment("gang", 4, multi, spec("schedulingGroup: {podGroupName: gang}")))
			e.apply(gang)
			e.expect("gang", zone, "Pending:4")
			e.must(contains(e.berth.Output(), "Following the API server's feature gates", "GenericWorkload=true"))
			e.expectExit(e.cli("explain", "-n", e.ns, "deploy/gang"), 0, "It is in a PodGroup", "(a1) can take the pod")
			e.expectExit(e.run(e.manifest(gang), "berth", "plan", "-f", "-"), 1, "2 of 4 pods fit", "a PodGroup may place all or none")

			e.apply(holding(2, zoned("b1")[0]))
			e.expect("gang", zone, "a:2 b:2")
		})
	}
}

const taintedDevice = `
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a1}
spec:
  nodeName: a1
  driver: gpu.example.com
  pool: {name: a1, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu, taints: [{key: example.com/broken, effect: NoSchedule}]}]
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}`

func TestNoTaintedDeviceIsBound(t *testing.T) {
	e := setupWithServer(t, "--emulated-version=1.34 --feature-gates=DRADeviceTaints=true")
	e.apply(zoned("a1")[0])
	e.applyText(taintedDevice)
	e.start().apply(pod("train", multi, spec("resourceClaims: [{name: gpu, resourceClaimName: gpu}]")))
	e.expectPending("train", "cannot allocate all claims")
	e.must(contains(e.berth.Output(), `featureGates="DRADeviceTaints=true"`))
	e.expectExit(e.cli("explain", "-n", e.ns, "train"), 0, "cannot allocate all claims")

	const allButMetrics = `{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}`
	e.expectExit(e.cli("explain", "-n", e.ns, "train", "--kubeconfig", e.reader(allButMetrics)), 0, "(a1) can take the pod", "note: no permission to get /metrics")

	// The flag prevails, which also shows that it was the gate that kept the pod off.
	e.berth.Stop()
	e.berth = e.own(e.StartScheduler(e.ctx, "--leader-elect=false", "--feature-gates=DRADeviceTaints=false"))
	e.expect("train", host, "a1:1")
	e.must(contains(e.berth.Output(), "not as on the API server: DRADeviceTaints=false"))
}

func TestAnUpgradedServerIsFollowedByTheSameLeader(t *testing.T) {
	needsOwnServer(t)
	flags := setup(t).file("flags", "--emulated-version=1.34")
	e := setupWithServer(t, fmt.Sprintf("$(cat %q)", flags))
	e.mayBeForbidden = true // An API server that has just started forbids everything until it has read the rules.
	e.apply(holding(2, zoned("a1")[0]))
	// The lease outlasts the server's restart, as it does where there are several servers.
	replica := func(args ...string) *testbed.Process {
		return e.own(e.StartScheduler(e.ctx, append(args, "--leader-elect-lease-duration=3m", "--leader-elect-renew-deadline=2m")...))
	}
	holder := func() string {
		return e.kubectl("", "-n", testbed.Namespace, "get", "lease", "berth", "-o", "jsonpath={.spec.holderIdentity}").stdout
	}
	leader := replica()
	e.apply(pod("first", multi))
	e.expect("first", host, "a1:1")
	byHand, before := replica("--emulated-version=1.34"), holder()

	e.must(os.WriteFile(flags, []byte("--feature-gates=GenericWorkload=true --runtime-config=scheduling.k8s.io/v1beta1=true"), 0o600))
	e.must(e.RestartAPIServer(e.ctx))
	e.until(func() error { return contains(leader.Output(), "Restarting to follow", "GenericWorkload=true") })
	e.applyText(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: gang}, spec: {schedulingPolicy: {gang: {minCount: 2}}}}`)
	e.apply(deployment("gang", 2, multi, spec("schedulingGroup: {podGroupName: gang}")))
	e.expect("gang", zone, "Pending:2")
	e.must(errors.Join(equal(holder(), before), equal(strings.Count(leader.Output(), "Starting Berth"), 2), equal(strings.Count(byHand.Output(), "Starting Berth"), 1)))
}

func TestGatesThatCannotBeFollowedDoNotStopScheduling(t *testing.T) {
	needsOwnServer(t)
	e := setupWithServer(t, "--feature-gates=GenericWorkload=true")
	e.apply(zoned("a1")[0], pod("first", multi))
	e.start().expect("first", host, "a1:1")
	e.must(contains(e.berth.Output(), "GenericWorkload stays off, because the API server does not serve podgroups"))
	e.berth.Stop()

	e.mayBeForbidden = true
	e.remove(&rbacv1.ClusterRoleBinding{ObjectMeta: named("berth-scheduler-feature-gates")})
	e.until(func() error { return contains(fmt.Sprint(e.may("berth-scheduler", "", "get", "/metrics")), "false") })
	e.start().apply(pod("second", multi))
	e.expect("second", host, "a1:1")
	if said := strings.Count(e.berth.Output(), "Cannot read the API server's feature gates"); said != 1 {
		t.Errorf("it said %d times that it cannot read the gates", said)
	}
}
