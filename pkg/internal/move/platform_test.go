package move

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

var linuxAMD64, linuxARM64 = platform.Platform{OS: "linux", Arch: "amd64"}, platform.Platform{OS: "linux", Arch: "arm64"}

func builtFor(platforms ...platform.Platform) image.Images {
	return image.Images{{Name: "web", Source: image.FromRegistry, Platforms: platform.Of(platforms...)}}
}

// preferARM64 adds an arm64 node beside each of some others, named like a1x, and has the rule prefer those.
func (w *world) preferARM64(beside ...string) {
	for _, name := range beside {
		node := w.node(name).DeepCopy()
		node.Name, node.Labels[v1.LabelArchStable] = name+"x", "arm64"
		w.nodes = append(w.nodes, node)
	}
	rule := *w.rule
	rule.PreferredPlatforms = platform.Preferences{{Platform: linuxARM64, Weight: 100}}
	w.rule, w.group.Facts.Images = &rule, builtFor(linuxAMD64, linuxARM64)
}

func (w *world) onARM64() int {
	return len(w.live(func(pod *v1.Pod) bool { return len(pod.Spec.NodeName) == 3 }))
}

func TestPodsMoveToAPreferredPlatformAsAfterDrift(t *testing.T) {
	for surge, story := range []string{"EvictFirst", "Detach Finish"} {
		w := newWorld(t, 4)
		w.surge(surge)
		w.preferARM64("a1", "b1")
		w.run(w.rule.SettleTime - time.Second)
		w.expect(AwaitingPlatform, "", "linux/arm64")
		w.run(time.Minute)
		w.expect(OnTarget, times(4, story))
		if w.counts() != "2/2/0" || w.onARM64() != 4 || w.last.Prefers || w.history[0].Spec.Cause != v1alpha1.MoveForPreferredPlatform {
			t.Errorf("%s, with %d on arm64, after %+v", w.counts(), w.onARM64(), w.history[0].Spec)
		}
	}
}

func TestARepairTakesFirstThePodsThatWouldMoveAnyway(t *testing.T) {
	w := newWorld(t, 4)
	w.preferARM64("a1", "b1")
	inA := w.live(func(pod *v1.Pod) bool { return pod.Spec.NodeName == "a1" })
	inA[1].Spec.NodeName = "a1x" // It has the higher slot, and so would otherwise go.
	w.edit("a=1,b=3")
	if w.run(0); w.done[0].Pod.Name != inA[0].Name {
		t.Errorf("it moved %s, and not %s", w.done[0].Pod.Name, inA[0].Name)
	}
}

func TestAPreferenceThatCannotBeMetIsNoFault(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*world)
		moved  int
	}{
		"an image that lacks it": {func(w *world) { w.group.Facts.Images = builtFor(linuxAMD64) }, 0},
		"an unknown image": {func(w *world) {
			w.group.Facts.Images = image.Images{{Name: "web", Source: image.Unknown, Platforms: platform.Of()}}
		}, 0},
		"no room in one domain":   {func(w *world) { w.room["a1x"] = 0 }, 2},
		"a budget that is closed": {func(w *world) { w.minAvailable = 5 }, 0},
		"a pause":                 {func(w *world) { w.group.Paused = true }, 0},
		"only at the split's cost": {func(w *world) {
			w.alterSimulation = func(s *Simulation) { s.Node = w.node(map[byte]string{'a': "b1x", 'b': "a1x"}[s.Old.Spec.NodeName[0]]) }
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.preferARM64("a1", "b1")
			tc.change(w)
			w.run(24 * time.Hour)
			w.expect(OnTarget, times(tc.moved, "Detach Finish"))
		})
	}
}

func TestAPreferenceNeitherHastensNorDelaysARepair(t *testing.T) {
	w := newWorld(t, 4)
	w.preferARM64("a1")
	w.landOn = "a1"
	w.run(48 * time.Hour)
	if tries := len(w.history); w.last.Cause.Kind != OnTarget || tries < 2 || tries > 12 || w.onARM64() != 0 {
		t.Fatalf("%v after %s", w.last.Cause, w.story())
	}
	w.terminate(w.live(in("b"))[0])
	w.run(time.Second)
	w.landOn, w.done = "", nil
	w.run(w.rule.SettleTime - time.Minute)
	w.expect(Settling, "")
	w.run(2 * time.Minute)
	w.expect(OnTarget, "Detach Finish")
}

// Whatever the weights, the zones and the room, each move gains a pod on arm64, and the split ends on target.
func TestMovesToAPreferredPlatformComeToAnEnd(t *testing.T) {
	moved := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, 1+random.Int32N(11), "a2", "b2", "c2")
		if random.IntN(2) == 0 {
			w.rule.EvenAcross = "rack"
		}
		w.edit([]string{"a=1,b=1", "a=7,b=3", "a=1,b=1,c=1"}[random.IntN(3)])
		w.run(time.Hour)
		beside := slices.DeleteFunc([]string{"a1", "a2", "b1", "b2", "c1", "c2"}, func(string) bool { return random.IntN(4) == 0 })
		w.preferARM64(beside...)
		for _, name := range beside {
			w.room[name+"x"] = random.IntN(4)
		}
		w.done = nil
		w.run(24 * time.Hour)
		w.expect(OnTarget, times(w.onARM64(), "Detach Finish"))
		moved += w.onARM64()
	}
	if moved < 100 {
		t.Errorf("only %d pods were moved", moved)
	}
}

func TestAPoolMovesToAPreferredPlatform(t *testing.T) {
	p := newPool(t, rand.New(rand.NewPCG(1, 0)), 2, 1, 1)
	p.preferARM64("a1", "b1")
	for _, w := range p.workloads {
		w.nodes = p.nodes
	}
	p.run(time.Hour)
	if p.last.Cause.Kind != OnTarget || p.counts() != "2/2/0" || p.onARM64() != 4 {
		t.Errorf("%v at %s, with %d on arm64", p.last.Cause, p.counts(), p.onARM64())
	}
}
