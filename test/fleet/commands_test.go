package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

// asker runs the commands against the hub, as one user.
type asker struct {
	*env
	kubeconfig, config string
}

func newAsker(t *testing.T) *asker {
	e := setup(t)
	a := &asker{env: e, kubeconfig: e.Hub.Kubeconfig, config: filepath.Join(t.TempDir(), "config.yaml")}
	settings, err := e.Hub.Settings().YAML()
	e.must(errors.Join(err, os.WriteFile(a.config, settings, 0o600)))
	t.Cleanup(func() {
		e.must(client.IgnoreNotFound(e.Hub.Objects.Delete(e.ctx, &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: e.ns}})))
	})
	return a
}

func (a *asker) runHub() *testbed.Process {
	hub, err := a.StartHub(a.ctx, filepath.Join(root, "bin/berth"))
	a.must(err)
	a.Cleanup(hub.Stop)
	return hub
}

// commandOutput is how a command ended.
type commandOutput struct {
	command, stdout, stderr string
	code                    int
}

func (o commandOutput) String() string {
	return fmt.Sprintf("$ berth %s\n%s%s(exit %d)", o.command, o.stdout, o.stderr, o.code)
}

// is returns nil if the command exited so, and wrote each of the texts. One that starts with "!" it must not have written.
func (o commandOutput) is(code int, texts ...string) error {
	if o.code != code {
		return fmt.Errorf("want exit %d of\n%s", code, o)
	}
	for _, text := range texts {
		if bare, unwanted := strings.CutPrefix(text, "!"); strings.Contains(o.stdout+o.stderr, bare) == unwanted {
			return fmt.Errorf("want %q of\n%s", text, o)
		}
	}
	return nil
}

func (a *asker) ask(command, stdin string) commandOutput {
	a.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(filepath.Join(root, "bin/berth"), append(strings.Fields(command), "-n", a.ns, "--config", a.config)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.Env = []string{"KUBECONFIG=" + a.kubeconfig, "HOME=" + filepath.Dir(a.config)}
	if err := cmd.Run(); cmd.ProcessState == nil {
		a.Fatal(err)
	}
	return commandOutput{command, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// await asks until the answer is as wanted, and logs it.
func (a *asker) await(command, stdin string, code int, texts ...string) {
	a.Helper()
	var last commandOutput
	a.until(func() error {
		last = a.ask(command, stdin)
		return last.is(code, texts...)
	})
	a.Log(last)
}

func (a *asker) create(documents ...string) {
	a.Helper()
	a.must(a.Hub.ApplyYAML(a.ctx, a.ns, []byte(strings.Join(documents, ""))))
}

// policy splits over a and b the objects that have the label group.
func (a *asker) policy(inA, inB int) string {
	return fmt.Sprintf(`
---
apiVersion: berth.dev/v1alpha1
kind: SchedulePolicy
metadata: {name: %[1]s}
spec:
  resourceSelectors: {labelSelectors: [{matchLabels: {group: %[1]s}}]}
  clusterSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a, b]}]}
  spreadConstraints:
    topologyKey: kubernetes.io/metadata.name
    percentageSplit: [{topologyValue: a, percentage: %d}, {topologyValue: b, percentage: %d}]
`, a.ns, inA, inB)
}

// deployment is selected by policy, and its pods ask for one CPU each.
func (a *asker) deployment(name string, replicas int, image string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, labels: {group: %[2]s}}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: main, image: %[4]s/%[5]s:1, resources: {requests: {cpu: 1}}}]
`, name, a.ns, replicas, testbed.SampleHost, image)
}

// shrinkB leaves member b one node.
func (a *asker) shrinkB(platform, cpus string) {
	b, node := a.Member("b"), testbed.Node("b-small", platform)
	node.Status.Capacity[v1.ResourceCPU] = resource.MustParse(cpus)
	a.Cleanup(func() { a.must(b.ResetNodes(a.ctx)) })
	a.must(b.SetNodes(a.ctx, node))
}

func (a *asker) patchCluster(name, patch string) {
	a.Helper()
	request := a.Hub.Client.CoreV1().RESTClient().Patch(types.MergePatchType).SetHeader("Accept", "application/json")
	a.must(request.AbsPath("/apis/cluster.karmada.io/v1alpha1/clusters", name).Body([]byte(patch)).Do(a.ctx).Error())
}

func TestCommandsStatusClaimsOnlyWhatTheHubHasSeen(t *testing.T) {
	a := newAsker(t)
	a.create(a.policy(50, 50), a.deployment("web", 10, "multi"))
	a.await("status", "", 0, "Deployment/web", "Unknown", "berth hub is running")

	hub := a.runHub()
	a.await("status", "", 0, "1 on target", "OnTarget", "a 5/5, b 5/5", "!note:")
	a.await("status -A -o json", "", 0, `"balanced": true`, `"workload": "Deployment/web"`, `"clusters": [`)

	hub.Stop()
	a.create(a.deployment("web", 4, "multi"))
	a.must(a.ask("status -o yaml", "").is(0, "balanced: false"))
	a.await("status", "", 0, "not yet seen its latest change", "5/5")
	a.create(a.policy(25, 75))
	a.must(a.ask("status", "").is(0, "Unknown", "has not yet applied SchedulePolicy"))

	a.runHub()
	a.await("status", "", 0, "OnTarget", "a 1/1, b 3/3")

	for _, name := range []string{"a", "b"} {
		a.patchCluster(name, `{"metadata": {"labels": {"region": "eu"}}}`)
		t.Cleanup(func() { a.patchCluster(name, `{"metadata": {"labels": {"region": null}}}`) })
	}
	policy := &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: a.ns}}
	a.must(a.Hub.Edit(a.ctx, policy, func() {
		policy.Spec.SpreadConstraints.TopologyKey, policy.Spec.SpreadConstraints.PercentageSplit = "region", nil
	}))
	a.await("status", "", 0, "by region", "OnTarget", "eu 4/4")
	a.await("explain deployment/web", "", 0, "\n  eu    4/4", "\n    a   2/2", "\n    b   2/2")

	a.must(a.Hub.Objects.Delete(a.ctx, policy))
	a.await("status", "", 0, "No split workloads found.", "its copies stay (a=2, b=2)")
}

func TestCommandsSayWhyAMemberWasPassedOver(t *testing.T) {
	a := newAsker(t)
	a.shrinkB("linux/arm64", "2")
	a.runHub()
	a.create(a.policy(50, 50), a.deployment("web", 6, "multi"), a.deployment("blog", 2, "amd64-only"))
	a.await("status", "", 0, "a   4/3   ███▓", "b   2/3   ██░", "member b has room for 2", "member b has no node that can run the pod")
	a.await("explain deployment/web", "", 0, "is selected by SchedulePolicy", "Member a (has 4, should have 3) can run 4 replicas",
		"Member b (has 2, should have 3) has room for 2", "insufficient cpu left", "To use b-small:", "Member c is not selected")
	a.await("explain deploy/blog -o json", "", 0, "built only for linux/amd64", `"plugin": "ImagePlatform"`, `"open": false`)
	a.await("explain web-5d9c7b-x2x4q", "", 2, "pods are in its members", "berth explain deployment/web")

	a.create(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: mine}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: own}]
  placement: {clusterAffinity: {clusterNames: [c]}}
`, strings.Replace(a.deployment("own", 1, "multi"), "group:", "other:", 1))
	a.await("explain deployment/own", "", 0, "PropagationPolicy mine has claimed it", "Member c has been given 1 replica")
}

func TestCommandsPlanWhatTheHubThenDoes(t *testing.T) {
	a := newAsker(t)
	a.shrinkB("linux/amd64", "4")
	web, api := a.policy(50, 50)+a.deployment("web", 5, "multi"), a.deployment("api", 6, "multi")
	a.await("plan -f -", web+api, 0, "FIT   a   b", "b: has room for", "11 of 11 pods fit.")
	planned := func() map[string]int {
		var plan struct {
			Pods []struct{ Workload, Cluster, Node string }
		}
		a.must(json.Unmarshal([]byte(a.ask("plan -f - -o json", web+api).stdout), &plan))
		counts := map[string]int{}
		for _, pod := range plan.Pods {
			if !strings.HasPrefix(pod.Node, pod.Cluster+"-") {
				t.Errorf("the node of %+v is not in its cluster", pod)
			}
			counts[pod.Workload+" "+pod.Cluster]++
		}
		return counts
	}
	before := planned()

	a.runHub()
	for _, step := range []struct{ name, manifest string }{{"web", web}, {"api", api}} {
		a.create(step.manifest)
		for _, member := range []string{"a", "b"} {
			a.until(func() error { return a.runs(member, "app="+step.name, before["Deployment/"+step.name+" "+member]) })
		}
	}
	// Member b is now full of the namesakes' pods.
	a.until(func() error {
		if after := planned(); fmt.Sprint(after) != fmt.Sprint(before) {
			return fmt.Errorf("the plan was %v, and is now %v", before, after)
		}
		return nil
	})
	a.await("plan -f -", strings.Replace(api, "group:", "other:", 1), 1, "no rule selects it")
}

func TestCommandsTakeNoUnreadableMemberForFull(t *testing.T) {
	a := newAsker(t)
	a.create(a.policy(50, 50), a.deployment("web", 4, "multi"))
	web := a.deployment("web", 4, "multi")

	a.must(a.Member("b").Hang())
	a.await("plan -f - --request-timeout=3s", web, 1, "2/4", "member b cannot be read", "no answer within 3s", "!has room")
	a.await("explain deployment/web --request-timeout=3s", "", 0, "Member a can run", "Member b cannot be read", "!has room")
	a.await("plan -f -", a.policy(100, 0)+web, 0, "4 of 4 pods fit.", "!cannot be read")
	a.must(a.Member("b").Restore())

	var err error
	a.kubeconfig, err = a.Hub.KubeconfigForUser("reader")
	a.must(err)
	a.create(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: commands-reader}
rules: [{apiGroups: ["", apps, batch, berth.dev, work.karmada.io, cluster.karmada.io], resources: ["*"], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: commands-reader}
roleRef: {kind: ClusterRole, name: commands-reader}
subjects: [{kind: User, name: reader}]
`)
	a.await("plan -f -", web, 1, "0/4", "member a cannot be read", "forbidden", "!has room")
	a.must(a.ask("status", "").is(0, "Deployment/web", "!note:"))
}

func TestPlanPreviewsAnEditOnAHub(t *testing.T) {
	a := newAsker(t)
	a.runHub()
	a.create(a.policy(50, 50), a.deployment("web", 10, "multi"))
	a.await("status", "", 0, "OnTarget")
	a.await("plan -f -", a.policy(20, 80), 0, "3 running pods would move; the counts now are a 5, b 5", "2/2", "8/8")

	budget := `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {}, maxUnavailable: %d}}`
	a.create(fmt.Sprintf(budget, 0))
	a.await("plan -f -", a.policy(20, 80), 0, "0 running pods would move", "PodDisruptionBudget web allows no eviction")
	a.create(fmt.Sprintf(budget, 1))
	a.create(a.policy(20, 80))
	a.await("status -o json", "", 0, `"succeeded": 3`, `"balanced": true`)
}
