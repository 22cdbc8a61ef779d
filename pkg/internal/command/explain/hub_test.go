package explain

import (
	"cmp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
)

func askHub(t *testing.T, kind, name string, hub fleet.Hub) string {
	result, err := OnHub(f.Context(t), HubInput{Hub: hub, Target: Target{Kind: kind, Name: name}, Config: f.Config(t), Progress: f.NoProgress})
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	result.Print(render.NewPrinter(&out))
	return out.String()
}

func TestWhyAMemberIsPassedOver(t *testing.T) {
	const onSSD = "spec: {nodeSelector: {disk: ssd}}"
	for name, tc := range map[string]struct {
		cluster, template string
		// b is the member's content, or nil if it cannot be read.
		b    f.Objects
		want []string
	}{
		"it is not":                       {b: f.Nodes("b1"), want: []string{"can run 2 replicas", "!To use b1"}},
		"its own pods are not in its way": {b: append(ft.Running(f.Deployment("web", 4, f.AMD64Only), "b1", "b1"), f.Node("b1", f.Holding(2))), want: []string{"can run 2 replicas"}},
		"not Ready":                       {cluster: ft.NotReady, want: []string{"has not been Ready", "kubectl describe cluster"}},
		"a taint":                         {cluster: f.Tainted(v1.TaintEffectNoSchedule), want: []string{"has the untolerated taint team=db:NoSchedule", "remove the taint"}},
		"an API":                          {cluster: "status: {apiEnablements: [{groupVersion: v1}]}", want: []string{"does not serve apps/v1 Deployment"}},
		"unreadable":                      {want: []string{"cannot be read, so its room is unknown: forbidden", "clusters/proxy", "!has room for"}},
		"platform":                        {b: f.Objects{f.ARMNode("b1")}, want: []string{"has no node that can run the pod", "\n  1 linux/arm64 node (b1) cannot:", "built only for linux/amd64"}},
		"a node's taint":                  {b: f.Objects{f.Node("b1", f.Tainted(v1.TaintEffectNoSchedule))}, want: []string{"To use b1:", "add to the pod's tolerations"}},
		"a selector":                      {template: onSSD, b: f.Nodes("b1"), want: []string{"label the node disk=ssd"}},
		"a class":                         {template: f.OfClass, b: f.Nodes("b1"), want: []string{`RuntimeClass "rc" not found`, "classes do not follow"}},
		"a shim":                          {template: f.OfClass, b: f.Objects{f.Node("b1"), f.Class("spin")}, want: []string{"install the shim"}},
		"room":                            {template: f.Requesting("3"), b: f.Nodes("b1"), want: []string{"has room for 1", "insufficient cpu left: the pod requests 3", "request less cpu"}},
		"a mixed member":                  {template: f.Stock, b: f.Objects{f.Node("b1"), f.ARMNode("b2")}, want: []string{"can run 2", "default-scheduler may choose them"}},
	} {
		t.Run(name, func(t *testing.T) {
			web, members := ft.Selected(f.Deployment("web", 4, f.AMD64Only, cmp.Or(tc.template, "{}"))), ft.Members{"a": f.Nodes("a1")}
			if tc.b != nil {
				members["b"] = tc.b
			}
			hub := ft.Hub(members, web, ft.Policy("a=50", "b=50"), ft.Binding(web, clusters.Counts{"a": 2, "b": 2}, nil), ft.Cluster("b", cmp.Or(tc.cluster, "{}")))
			_, aboutB, _ := strings.Cut(askHub(t, "Deployment", "web", hub), "Member b (has 2, should have 2) ")
			f.Expect(t, aboutB, append(tc.want, "Member c is not selected", "clusterSelector")...)
		})
	}
}

func TestWhichRuleSelectsIt(t *testing.T) {
	plain, policy := f.Deployment("web", 2, f.Multi), ft.Policy("a=100")
	web, inA := ft.Selected(plain.DeepCopy()), clusters.Counts{"a": 2}
	said := func(r *clusters.Report) { r.Clusters[0].Message = "pods wait for a scheduler" }
	for name, tc := range map[string]struct {
		ask  string
		hub  f.Objects
		want []string
	}{
		"a policy": {"Deployment/web", f.Objects{web, policy, f.With(ft.Policy(), "metadata: {name: zoo}"), ft.Binding(web, inA, said)}, []string{
			`selected by SchedulePolicy "shop"`, "wins over zoo", "2 replicas, and members have been given 2", "OnTarget",
			"the hub last reported: pods wait for a scheduler", "Member b can run 1 replica", "no share for b",
		}},
		"an annotation that the hub has not seen": {"Deployment/web", f.Objects{f.With(plain.DeepCopy(), ft.Onto("a"))}, []string{
			"selected by annotation berth.dev/spread-clusters", "Unknown", "Member a can run", "Member b is not selected", "add it to the annotation",
		}},
		"none":               {"Deployment/web", f.Objects{plain, policy}, []string{"no rule selects it", "its own labels", "No member has it.", "!Member a"}},
		"none any more":      {"Deployment/web", f.Objects{plain, ft.Binding(web, inA, nil, ft.ClaimedBy(""))}, []string{"edits no longer reach them", "Member a has been given 2 replicas."}},
		"a bad annotation":   {"Deployment/web", f.Objects{f.With(plain.DeepCopy(), ft.Onto("a=x"))}, []string{"is invalid", "write it like"}},
		"a claim":            {"Deployment/web", f.Objects{f.With(web.DeepCopy(), ft.ClaimedBy("mine")), policy}, []string{"PropagationPolicy mine has claimed it", "Otherwise SchedulePolicy"}},
		"a system namespace": {"Deployment/web", f.Objects{f.With(web.DeepCopy(), f.In("kube-system")), policy}, []string{"kube-system stay on the hub"}},
		"a DaemonSet":        {"DaemonSet/agent", f.Objects{ft.Selected(f.DaemonSet("agent", f.Multi)), policy}, []string{"is not divided", "Member b can run its pod", "!no share"}},
		"a member's pod":     {"Pod/web-5d9c7b-x2x4q", f.Objects{web}, []string{"not found", "pods are in its members", "berth explain deployment/web"}},
		"a pod of the hub":   {"Pod/p", f.Objects{ft.Selected(f.Pod("p", f.Multi)), policy}, []string{"Pod/p is selected", "the rest of Pods/shop"}},
		"no such workload":   {"Job/web", f.Objects{web}, []string{`job "web" not found`}},
	} {
		t.Run(name, func(t *testing.T) {
			kind, name, _ := strings.Cut(tc.ask, "/")
			f.Expect(t, askHub(t, kind, name, ft.Hub(ft.Members{"a": f.Nodes("a1"), "b": f.Nodes("b1")}, tc.hub...)), tc.want...)
		})
	}
}
