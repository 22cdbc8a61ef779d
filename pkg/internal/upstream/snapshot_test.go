package upstream

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

// shownBy describes all that plugins can read from a lister, in no order of its own.
func shownBy(shared fwk.SharedLister) []string {
	lister := shared.NodeInfos()
	lines := []string{fmt.Sprint("claimed ", shared.StorageInfos().IsPVCUsedByPods("shop/data"))}
	for i, list := range []func() ([]fwk.NodeInfo, error){
		lister.List, lister.HavePodsWithAffinityList, lister.HavePodsWithRequiredAntiAffinityList, lister.HavePodsWithRequiredNonHostScopedAntiAffinityList,
	} {
		nodes, _ := list()
		for _, node := range nodes {
			lines = append(lines, fmt.Sprintf("list %d: %p has %d pods, %v", i, node.Node(), len(node.GetPods()), node.GetRequested()))
			for name, image := range node.GetImageStates() {
				lines = append(lines, fmt.Sprintf("%p holds %s, as %d do", node.Node(), name, image.NumNodes))
			}
		}
	}
	_, err := lister.Get("a")
	return slices.Sorted(slices.Values(append(lines, fmt.Sprint("found ", err == nil))))
}

func drawPod(t *rapid.T, name, node string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{NodeName: node}}
	pod.Spec.Containers = []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{
		v1.ResourceCPU: *resource.NewQuantity(rapid.Int64Range(1, 3).Draw(t, "cpu"), resource.DecimalSI),
	}}}}
	if key := rapid.SampledFrom([]string{"", v1.LabelHostname, v1.LabelTopologyZone}).Draw(t, "repels by"); key != "" {
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: key}}}}
	}
	if rapid.Bool().Draw(t, "claims") {
		pod.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	return pod
}

func TestAChangedSnapshotShowsWhatUpstreamsWould(t *testing.T) {
	ctx, names := t.Context(), rapid.SampledFrom([]string{"a", "b", "c", "d"})
	property.Check(t, func(t *rapid.T) {
		s, nodes, pods := NewSnapshot(), map[string]*v1.Node{}, map[string]*v1.Pod{}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			changed := map[string]*v1.Node{}
			for _, name := range rapid.SliceOfN(names, 0, 2).Draw(t, "nodes") {
				changed[name] = nil
				if delete(nodes, name); rapid.Bool().Draw(t, "exists") {
					images := []v1.ContainerImage{{Names: rapid.SliceOfN(names, 0, 2).Draw(t, "images")}}
					nodes[name] = &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Images: images}}
					changed[name] = nodes[name]
				}
			}
			s.SetNodes(changed)
			node := names.Draw(t, "host")
			pod := drawPod(t, node+names.Draw(t, "pod"), node)
			err := s.Remove(ctx, pod)
			if delete(pods, pod.Name); err == nil && rapid.Bool().Draw(t, "runs") {
				pods[pod.Name], err = pod, s.Add(pod)
			}
			all, loaded := slices.Collect(maps.Values(nodes)), NewSnapshot()
			placed := slices.DeleteFunc(slices.Collect(maps.Values(pods)), func(pod *v1.Pod) bool { return nodes[pod.Spec.NodeName] == nil })
			if loaded.Load(all, placed); err != nil {
				t.Fatal(err)
			}
			if got, want := shownBy(s.inner), shownBy(schedcache.NewSnapshot(placed, all)); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
			same := func(a, b fwk.NodeInfo) bool { return a.Node() == b.Node() }
			if !slices.IsSortedFunc(s.Nodes(), byName) || !slices.EqualFunc(s.Shuffled(), loaded.Shuffled(), same) {
				t.Fatalf("the order depends on the history: %v, %v", s.Nodes(), s.Shuffled())
			}
		}
	})
}
