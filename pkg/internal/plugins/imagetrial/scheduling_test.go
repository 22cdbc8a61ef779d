package imagetrial_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	ready     = "status: {containerStatuses: [{name: main, ready: true, state: {running: {}}}]}"
	noMatch   = "status: {containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull, message: no match for platform in manifest}}}]}"
	denied    = "status: {containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull, message: denied}}}]}"
	preferARM = "preferredPlatforms: [{platform: linux/arm64, weight: 100}]"
)

// busy keeps all other scores against the node amd.
var busy = f.Pod("busy", f.Multi, f.On("amd"), f.Requesting("3900m"))

func web(replicas int, patches ...string) f.Objects {
	return f.Running(f.Deployment("web", int32(replicas), f.Unknown, patches...), make([]string, replicas)...)
}

func TestWhereAnUnknownImageGoes(t *testing.T) {
	prefer := func(key, value string) string {
		return fmt.Sprintf("spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "+
			"[{weight: 1, preference: {matchExpressions: [{key: %s, operator: In, values: [%s]}]}}]}}}", key, value)
	}
	for name, tc := range map[string]struct {
		objects    f.Objects
		args, want string
	}{
		"to amd64, in any number":   {objects: web(4), want: "amd:4"},
		"one pod where it prefers":  {objects: web(4), args: preferARM, want: "Queued:3 arm:1"},
		"one pod where it asks":     {objects: web(4, prefer(v1.LabelArchStable, "arm64")), want: "Queued:3 arm:1"},
		"a wish that amd64 meets":   {objects: web(4, prefer(v1.LabelOSStable, "linux")), want: "amd:4"},
		"one pod when amd64 is out": {objects: web(4, f.Requesting("200m")), want: "Queued:3 arm:1"},
		"all where they must":       {objects: web(4, "spec: {nodeSelector: {kubernetes.io/arch: arm64}}"), want: "arm:4"},
		"a split keeps its places":  {objects: append(web(4), f.With(f.Policy("web", "amd=50", "arm=50"), f.ByHost)), want: "Queued:1 amd:2 arm:1"},
		"where it runs":             {objects: append(web(4), f.Pod("peer", f.Unknown, f.On("arm"), ready)), want: "arm:4"},
		"not by another's image":    {objects: append(web(4), f.Namespace("other"), f.Pod("peer", f.Unknown, f.In("other"), f.On("arm"), ready)), want: "amd:4"},
		"a peer is trying already": {
			objects: append(web(3), f.Replica(f.Deployment("web", 4, f.Unknown), 3, f.On("arm"), "metadata: {creationTimestamp: 2999-01-01T00:00:00Z}")),
			args:    preferARM, want: "Queued:3 arm:1",
		},
		"one pod of a Job": {
			objects: f.Objects{f.Pod("web-1", f.Unknown, f.OwnedBy("batch/v1", "Job", "j")), f.Pod("web-2", f.Unknown, f.OwnedBy("batch/v1", "Job", "j"))},
			args:    preferARM, want: "Queued:1 amd:1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.ARMNode("arm"), busy}, tc.objects), tc.args)
			s.Await("web", tc.want)
			if tc.want[0] == 'Q' {
				s.AwaitEvent("AwaitingTrial")
			}
		})
	}
}

func TestAClusterOfOnePlatformWaitsForNothing(t *testing.T) {
	f.Schedule(t, f.Cluster(f.Objects{f.ARMNode("arm")}, web(4))).Await("web", "arm:4")
}

// A tag that Berth cannot read may have been mended, which only a pod can show.
func TestAClosedPlatformIsTheLastResort(t *testing.T) {
	const onARM = "spec: {nodeSelector: {kubernetes.io/arch: arm64}}"
	mixed, pinned := f.Objects{f.Node("amd"), f.ARMNode("arm")}, "app@sha256:"+strings.Repeat("0", 64)
	for name, tc := range map[string]struct {
		nodes            f.Objects
		image, pod, want string
		age              time.Duration
	}{
		"just closed":      {nodes: mixed, image: f.Unknown, pod: onARM, want: "Pending:3"},
		"a minute later":   {nodes: mixed, image: f.Unknown, pod: onARM, age: time.Minute, want: "arm:3"},
		"another is open":  {nodes: mixed, image: f.Unknown, age: time.Minute, want: "amd:3"},
		"the only one":     {nodes: mixed[1:], image: f.Unknown, want: "arm:3"},
		"a digest is sure": {nodes: mixed, image: pinned, pod: onARM, age: time.Minute, want: "Pending:3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			record := f.Evidence(tc.image, "failures: [{platform: linux/arm64, reason: NoMatchingManifest, expires: 2999-01-01T00:00:00Z}]")
			record.Failures[0].Time = metav1.NewTime(time.Now().Add(-tc.age - time.Second))
			pods := f.Running(f.Deployment("web", 3, tc.image, tc.pod), "", "", "")
			f.Schedule(t, f.Cluster(tc.nodes, pods, f.Objects{record}), preferARM).Await("web", tc.want)
		})
	}
}

func TestTheOthersFollowTheTrial(t *testing.T) {
	for name, tc := range map[string]struct{ status, want string }{
		"it runs":                    {ready, "arm:4"},
		"it fails for another cause": {denied, "arm:4"},
		"it cannot run there":        {noMatch, "amd:3 arm:1"},
		"it is deleted":              {f.Terminating, "Pending:2 arm:2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.ARMNode("arm")}, web(4)), preferARM)
			s.Await("web", "Queued:3 arm:1")
			pods := s.Pods("web")
			s.Apply(f.With(&pods[slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Spec.NodeName != "" })], tc.status))
			s.Await("web", tc.want)
		})
	}
}

// The scheduler scores only a sample of a large cluster.
func TestTheFewAMD64NodesOfALargeClusterAreFound(t *testing.T) {
	nodes := f.Objects{f.Node("amd")}
	for i := range 600 {
		nodes = append(nodes, f.ARMNode(fmt.Sprint("arm", i)))
	}
	f.Schedule(t, f.Cluster(nodes, web(20))).Await("web", "amd:20")
}
