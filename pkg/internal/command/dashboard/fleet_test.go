package dashboard

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
)

func TestAFleet(t *testing.T) {
	web := ft.Selected(f.Deployment("web", 3, f.Multi, f.Requesting("1")))
	failover := moved("web", time.Hour, v1alpha1.MoveSucceeded, "")
	failover.Spec.Cause, failover.Spec.From, failover.Spec.To = v1alpha1.MoveForFailover, "c=2", "a=2"
	members := ft.Members{
		"a": slices.Concat(f.Nodes("a1"), f.Running(web, "a1", "a1")),
		"b": slices.Concat(f.Objects{f.ARMNode("b1", f.Label(apis.LabelCapacityType, "spot"))}, f.Running(web, "b1"), f.Running(f.Deployment("local", 1, f.Multi), "b1")),
	}
	hub := ft.Hub(members, web, ft.Policy("a=67", "b=33"), ft.Binding(web, clusters.Counts{"a": 2, "b": 1}, nil), ft.Cluster("c", ft.NotReady), failover)
	r := newRig(t)
	r.copied.Cluster, r.copied.Hub = hub.Objects, &hub
	r.copied.Members = []fleet.Copy{ft.Copy(t, "a", members["a"]), ft.Copy(t, "b", members["b"]), {Name: "c", LeftOut: "is lost"}}

	overview := []string{
		"1 of 1 workload is on target", "4 pods", "Member c is left out of the pods, savings and nodes. It is lost", "50% on spot", "1 in the last day",
		"a Ready 2 of 2 2 2 0% 0%", "b Ready 1 of 1 2 1 100%", "c Not ready 0 of 0 left out", "3 CPU requested",
		"Member a · 1 node, 50% full on-demand", "Member b · 1 node, 25% full spot", "Member c Not ready It is lost",
		"policy shop a 2 of 2 b 1 of 1 On target", "c=2 → a=2 Member lost",
	}
	ofWeb := []string{"multi linux/amd64 linux/arm64", "is selected by SchedulePolicy", "Member a has been given 2, and should have 2 It can run 2 replicas", "Member c has been given 0 It is not selected"}
	f.Expect(t, words(t, r.get("/")), overview...)
	f.Expect(t, r.get("/"), `<h1><span class="soft">`, `href="/workloads/default/Deployment/web"`)
	f.Expect(t, words(t, r.get("/workloads/default/Deployment/web")), append(ofWeb, "a a1 on-demand", "b b1 spot", "Member lost")...)
	f.Expect(t, words(t, r.get("/workloads/default/Deployment/local")), "against its member (b)", "local-0 Not ready b b1")
	if code := r.request(http.MethodGet, "http://localhost/workloads/default/Deployment/none", "").Code; code != http.StatusNotFound {
		t.Errorf("got %d for no workload", code)
	}
	file, err := r.File(f.Context(t), time.Second)
	f.Must(t, err)
	f.Expect(t, words(t, string(file)), slices.Concat(overview, ofWeb)...)

	r.copied.Members[0], r.copied.Members[1] = fleet.Copy{Name: "a", LeftOut: "hangs"}, fleet.Copy{Name: "b", LeftOut: "hangs"}
	r.change()
	f.Expect(t, words(t, r.get("/")), "? no member was read", "a Unread 2 of 2 left out", "!0 pods", "On target")
}
