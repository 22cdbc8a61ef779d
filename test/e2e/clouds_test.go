package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

// shopApps holds the Deployments of examples/clouds/shop.yaml, each with the cheapest architecture that its image has.
var shopApps = map[string]string{"web": "arm64", "billing": "amd64"}

var policyBlock = regexp.MustCompile("(?s)```yaml\n(apiVersion: berth.dev/v1alpha1\nkind: SchedulePolicy\n.*?)```")

func (e *env) read(name string) string {
	e.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	e.must(err)
	return string(text)
}

// readmePolicy returns the README's policy, which the guide and the sandbox's example repeat.
func (e *env) readmePolicy() string {
	e.Helper()
	match := policyBlock.FindStringSubmatch(e.read("README.md"))
	if match == nil {
		e.Fatal("the README shows no policy")
	}
	e.must(errors.Join(contains(e.read("docs/clouds.md"), match[0]), equal(e.read("manifests/examples/clouds/policy.yaml"), match[1])))
	return match[1]
}

// expectCheap waits for ten pods on a cloud's nodes to be at 70/30, even over the zones, and on no other architectures than these.
func (e *env) expectCheap(app string, archs ...string) {
	e.Helper()
	e.until(func() error {
		placed, cells := e.placement(app, host), map[string]int{}
		for node, n := range placed {
			i := strings.LastIndexByte(node, '-')
			if !slices.Contains(archs, node[i+1:]) {
				return fmt.Errorf("%s is on %s, want %s; reasons: %s", app, format(placed), archs, e.reasons(app))
			}
			cells[strings.Replace(node[:i], apis.CapacityOnDemand, "fixed", 1)] += n
		}
		return evenGrid(cells, 7, 3)
	})
}

// withNoLoss wants all ten pods of each of the shop's apps available throughout a change.
func (e *env) withNoLoss(change func()) {
	e.Helper()
	measurements := map[string]func() (testbed.Extremes, error){}
	for app := range shopApps {
		stop, err := e.Measure(e.ctx, e.ns, "app="+app, 0)
		e.must(err)
		measurements[app] = stop
	}
	change()
	for app, stop := range measurements {
		if seen, err := stop(); err != nil || seen.FewestAvailable < 10 {
			e.Errorf("%s had %+v: %v", app, seen, err)
		}
	}
}

func (e *env) expectShopOnTarget() {
	e.Helper()
	for app, arch := range shopApps {
		e.expectCheap(app, arch)
	}
	e.expectCondition("cheap", v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget)
}

func TestTheREADMEOnEachCloud(t *testing.T) {
	for _, cloud := range testbed.Clouds {
		t.Run(cloud.Name, func(t *testing.T) {
			t.Parallel() // Each has its own cluster, and mostly waits for the default rate of moves.
			e := forRelease(t).in(testbed.Shop)
			e.must(e.RunShop(e.ctx, cloud))

			// The values only lead Berth to the test's registry, and keep a busy machine from costing it the lease.
			e.mustHelm(e.chartConfig(""), "install", "berth", "manifests/chart")
			schedulers, webhooks := e.rolledOut("scheduler"), e.rolledOut("webhook")
			for _, p := range slices.Concat(schedulers, webhooks) {
				e.must(contains(p.Spec.NodeName, apis.CapacityOnDemand))
			}
			e.berth = e.own(e.launch(schedulers[0]))
			e.must(e.RouteTo(e.ctx, e.own(e.launch(webhooks[0]))))

			e.withNoLoss(func() {
				e.expectExit(e.kubectl("", "label", "namespace", e.ns, apis.LabelSchedule+"=enabled"), 0)
				e.expectExit(e.kubectl(e.readmePolicy(), "apply", "-f", "-"), 0)
				e.expectCheap("web", "amd64", "arm64")
				e.expectCheap("billing", "amd64")
				// Moves to a preferred platform, and back to spot, wait for settleTime. Its five minutes are too
				// long for a test, so this is the one change to the README's policy.
				e.expectExit(e.kubectl("", "patch", "schedulepolicy", "cheap", "--type=merge", `--patch={"spec": {"rebalance": {"settleTime": "2s"}}}`), 0)
				e.expectShopOnTarget()
			})
			e.until(func() error {
				return contains(e.cli("status", "-n", e.ns).stdout, "web", "billing", apis.CapacitySpot, apis.CapacityOnDemand, v1alpha1.ReasonOnTarget)
			})

			for _, node := range cloud.Spot() {
				e.remove(node)
			}
			for app, arch := range shopApps {
				e.expect(app, cloud.PoolLabel, apis.CapacityOnDemand+"-"+arch+":10")
			}
			e.withNoLoss(func() {
				for _, node := range cloud.Spot() {
					e.apply(node)
				}
				e.expectShopOnTarget()
			})

			for app := range shopApps {
				d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: app}}
				if e.get(d); d.Generation != 1 {
					t.Errorf("%s was changed or restarted", app)
				}
			}
			written := e.systemObjects(e.mustHelm("", "get", "manifest", "berth"))
			for _, call := range e.calls() {
				if call.Writes() && call.Namespace == metav1.NamespaceSystem {
					written = append(written, call.Resource+"/"+call.Name)
				}
			}
			if len(written) > 0 {
				t.Errorf("written to kube-system: %q", written)
			}
		})
	}
}

func TestTheSandboxOfACloud(t *testing.T) {
	e := setup(t)
	e.expectExit(e.run("", "berth-sandbox", "--cloud=gcp"), 1, `"gcp" is not one of`, "gke")
	dir := t.TempDir()
	_, greeting := e.startSandbox(dir, "--cloud=aks")
	e.must(contains(greeting, "examples/clouds/policy.yaml", testbed.AKS.SpotLabel))
	homes, _ := filepath.Glob(filepath.Join(dir, "*"))
	kubectl := func(args ...string) outcome {
		return e.run("", filepath.Join(homes[0], "bin/kubectl"), append(args, "--kubeconfig", filepath.Join(homes[0], "kubeconfig"))...)
	}
	e.expectExit(kubectl("get", "nodes", "-l", testbed.AKS.SpotLabel+","+v1.LabelArchStable+"=arm64"), 0, "spot-c-arm64")
	e.expectExit(kubectl("get", "deployments", "-n", testbed.Shop), 0, "billing", "10/10")
	e.expectExit(kubectl("apply", "-f", filepath.Join(homes[0], "examples/clouds/policy.yaml")), 0, "cheap created")
}
