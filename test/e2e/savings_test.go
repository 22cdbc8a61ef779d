package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const examplePrices = "manifests/examples/prices.yaml"

// asking returns berth with a configuration that leads it to the test's registries.
func (e *env) asking() func(args ...string) outcome {
	settings, err := e.settings.YAML()
	e.must(err)
	config := e.file("config.yaml", string(settings))
	return func(args ...string) outcome { return e.cli(append(args, "--config", config)...) }
}

// savingsIn gives the milli-CPU that is there, movable, blocked and unknown, for spot and for arm64, and the hourly cost.
func savingsIn(o outcome) string {
	type share struct{ MilliCPU, MovableMilliCPU, BlockedMilliCPU, UnknownMilliCPU int }
	var answer struct {
		Spot, ARM64 share
		Hourly      *struct{ Baseline, Now, Possible float64 }
	}
	if err := json.Unmarshal([]byte(o.stdout), &answer); err != nil || o.code != 0 {
		return o.String()
	}
	return fmt.Sprint(answer.Spot, answer.ARM64, answer.Hourly)
}

func TestSavingsBeforeBerthIsInstalled(t *testing.T) {
	e := setupAlone(t).in(testbed.Shop)
	e.own(e.StartStockScheduler(e.ctx))
	e.must(e.RunShop(e.ctx, testbed.GKE))
	r := e.registry(images.Basic)
	private, _ := r.Push("private/app:1", images.Single("linux/amd64"))
	berth := e.asking()
	expect := func(want string, args ...string) {
		t.Helper()
		e.until(func() error {
			return equal(savingsIn(berth(append([]string{"savings", "-o", "json"}, args...)...)), want)
		})
	}

	// Each Deployment requests 2.5 CPUs at 0.05. GKE's taints would be tolerated: web could pay 0.012, and billing 0.015.
	expect("{0 5000 0 0} {0 2500 2500 0} <nil>", "-n", e.ns)
	expect("{0 5000 0 0} {0 2500 2500 0} &{0.25 0.25 0.0675}", "-A", "--prices", examplePrices)
	expect("{0 0 0 0} {0 0 0 0} <nil>", "-n", "test")
	e.expectExit(berth("savings", "-A", "--prices", examplePrices), 0, "only when nodes go", "shop/Deployment/billing", amd64Only+`" is built only for linux/amd64`)

	// The policy leaves 0.75 of each on on-demand, where web pays 0.04 on arm64.
	e.expectExit(e.kubectl("", "label", "namespace", e.ns, apis.LabelSchedule+"=enabled"), 0)
	const policy = "manifests/examples/clouds/policy.yaml"
	expect("{3500 0 1500 0} {2500 0 2500 0} &{0.25 0.11475 0.11475}", "-f", policy, "--prices", examplePrices)
	e.expectExit(berth("plan", "-f", policy, "--prices", examplePrices), 0, "COST OF 2 WORKLOADS", "182.50   83.77    -98.73")

	// Saved to a file, the cluster gives the same answer.
	saved := e.file("cluster.yaml", e.kubectl("", "get", "nodes,deployments,replicasets,pods", "-o", "yaml").stdout)
	expect("{0 5000 0 0} {0 2500 2500 0} &{0.25 0.25 0.0675}", "--kubeconfig", "/dev/null", "--nodes", saved, "--prices", examplePrices)

	// Whoever may not read the nodes is told no share and no cost, until they are given a list.
	e.apply(
		&rbacv1.Role{ObjectMeta: named("team"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}}},
		&rbacv1.RoleBinding{ObjectMeta: named("team"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "team"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}}},
	)
	e.mayBeForbidden = true
	asTeam := []string{"-n", e.ns, "--as", "ann", "--prices", examplePrices}
	expect("{0 0 0 5000} {0 0 2500 2500} <nil>", asTeam...)
	e.expectExit(berth(append([]string{"savings"}, asTeam...)...), 0, "On spot    ?", "No cost can be given", "no permission to list nodes")
	nodes := e.file("nodes.yaml", e.kubectl("", "get", "nodes", "-o", "yaml").stdout)
	expect("{0 5000 0 0} {0 2500 2500 0} &{0.25 0.25 0.0675}", append(asTeam, "-f", nodes)...)

	// An image that only the nodes can read is known to run where it does, and nowhere else.
	e.in("test").apply(deployment("private", 1, private, requesting("1"), spec("schedulerName: default-scheduler")))
	expect("{0 1000 0 0} {0 0 0 1000} <nil>", "-n", "test")
}

func TestSavingsWithNoCluster(t *testing.T) {
	e := setup(t)
	berth := e.asking()
	offline := func(args ...string) outcome {
		return berth(slices.Concat([]string{"savings", "--kubeconfig", "/dev/null", "--nodes", "manifests/examples/nodes.yaml"}, args)...)
	}
	// Only w1 is open to the pods, until a pool of spot nodes is tried out.
	shop := e.file("shop.yaml", e.manifest(deployment("web", 4, amd64Only, requesting("1"), spec("schedulerName: default-scheduler"))))
	e.must(equal(savingsIn(offline("-f", shop, "--prices", examplePrices, "-o", "json")), "{0 0 4000 0} {0 0 4000 0} &{0.2 0.2 0.2}"))
	e.expectExit(offline("-f", shop), 0, "the cluster has no spot node", "where berth plan would put them")
	pool := e.file("pool.yaml", e.manifest(testbed.AKS.Pool(apis.CapacitySpot, "amd64")[0]))
	e.must(equal(savingsIn(offline("-f", shop, "--nodes", pool, "--prices", examplePrices, "-o", "json")), "{0 4000 0 0} {0 0 4000 0} &{0.2 0.2 0.06}"))
	if out := offline("-f", shop, "-o", "json").stdout; strings.Contains(out, "hourly") || !strings.Contains(out, `"workload": "Deployment/web"`) {
		t.Errorf("with no prices: %s", out)
	}

	e.expectExit(offline("--prices", e.file("bad.yaml", "- {hourly: 1}\n- {hourly: -1}")), 2, "bad.yaml: entry 2 (line 2): hourly: -1 is negative")
	e.expectExit(offline("--prices", ""), 2, "--prices: ")
	e.expectExit(offline("prices.yaml"), 2, "savings takes no argument")
	e.expectExit(berth("savings", "--kubeconfig", "/dev/null"), 2, "no cluster is configured")
}
