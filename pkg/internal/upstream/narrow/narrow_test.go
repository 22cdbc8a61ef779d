package narrow_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	featuretesting "k8s.io/component-base/featuregate/testing"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// twins is one cluster under the stock scheduler and under Berth.
type twins struct {
	rigs     [2]*f.Rig
	nodes    map[string]*v1.Node
	pods     []*v1.Pod
	nominees []*v1.Pod
	made     int
}

func (w *twins) each(t *rapid.T, edit func(*f.Rig) error) {
	for _, rig := range w.rigs {
		if err := edit(rig); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *twins) newPod(t *rapid.T, node string) *v1.Pod {
	w.made++
	pod := drawPod(t, fmt.Sprint("pod-", w.made))
	pod.Spec.NodeName = node
	return pod
}

func (w *twins) anyNode(t *rapid.T) string {
	return oneOf(t, "node", slices.Sorted(maps.Keys(w.nodes))...)
}

func (w *twins) addNode(t *rapid.T) {
	w.made++
	node := drawNode(t, fmt.Sprint("node-", w.made))
	w.nodes[node.Name] = node
	w.each(t, func(r *f.Rig) error { r.Cache.AddNode(r.Logger, node); return nil })
}

func (w *twins) labelNamespace(t *rapid.T, name string) {
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": oneOf(t, "team", "red", "blue")}}}
	w.each(t, func(r *f.Rig) error {
		return r.Informers.Core().V1().Namespaces().Informer().GetStore().Update(namespace)
	})
}

// change does one thing to the cluster.
func (w *twins) change(t *rapid.T) {
	name := w.anyNode(t)
	action := oneOf(t, "action", "bind", "bind", "bind", "assume", "nominate", "relabel pod", "terminate", "delete", "add node", "edit node", "remove node", "relabel namespace")
	switch {
	case action == "bind" || action == "assume" || len(w.pods) == 0:
		pod := w.newPod(t, name)
		w.pods = append(w.pods, pod)
		w.each(t, func(r *f.Rig) error {
			if action == "assume" {
				return r.Cache.AssumePod(r.Logger, pod)
			}
			return r.Cache.AddPod(r.Logger, pod)
		})
	case action == "nominate":
		pod := w.newPod(t, "")
		w.nominees = append(w.nominees, pod)
		w.each(t, func(r *f.Rig) error { return r.Nominate(pod, name) })
	case action == "relabel pod" || action == "terminate":
		i := rapid.IntRange(0, len(w.pods)-1).Draw(t, "pod")
		before, after := w.pods[i], w.pods[i].DeepCopy()
		if w.pods[i] = after; action == "terminate" {
			after.DeletionTimestamp = &metav1.Time{}
		} else {
			after.Labels = drawLabels(t)
		}
		w.each(t, func(r *f.Rig) error {
			if assumed, _ := r.Cache.IsAssumedPod(before); assumed {
				return r.Cache.AddPod(r.Logger, after)
			}
			return r.Cache.UpdatePod(r.Logger, before, after)
		})
	case action == "delete":
		w.each(t, func(r *f.Rig) error { return r.Cache.RemovePod(r.Logger, w.pods[0]) })
		w.pods = w.pods[1:]
	case action == "edit node":
		before, after := w.nodes[name], drawNode(t, name)
		w.nodes[name] = after
		w.each(t, func(r *f.Rig) error { r.Cache.UpdateNode(r.Logger, before, after); return nil })
	case action == "remove node" && len(w.nodes) > 1:
		w.each(t, func(r *f.Rig) error { return r.Cache.RemoveNode(r.Logger, w.nodes[name]) })
		delete(w.nodes, name)
	case action == "relabel namespace":
		w.labelNamespace(t, oneOf(t, "namespace", namespaces...))
	default:
		w.addNode(t)
	}
}

func (w *twins) empty(t *rapid.T) {
	for _, pod := range w.pods {
		w.each(t, func(r *f.Rig) error { return r.Cache.RemovePod(r.Logger, pod) })
	}
	for _, pod := range w.nominees {
		w.each(t, func(r *f.Rig) error { r.SchedulingQueue.Delete(r.Logger, pod); return nil })
	}
	for _, node := range w.nodes {
		w.each(t, func(r *f.Rig) error { return r.Cache.RemoveNode(r.Logger, node) })
	}
	*w = twins{rigs: w.rigs, nodes: map[string]*v1.Node{}}
}

// answers is all that a scheduler says of a pod.
type answers struct {
	// Verdicts and AfterPreempting are by node. The second has one more verdict for each pod that is taken away or put back.
	Verdicts        map[string]string
	AfterPreempting map[string][]string
	Scores          map[string]int64
}

func describe(status *fwk.Status) string {
	if status.IsSuccess() {
		return "fits"
	}
	return fmt.Sprint(status.Code(), " ", status.Plugin(), " ", status.Reasons())
}

// ask judges a pod, as one of a gang if some of that are already placed.
func ask(t *rapid.T, r *f.Rig, pod *v1.Pod, gang []*v1.Pod) answers {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	state, err := r.Begin()
	must(err)
	for _, member := range gang {
		state.SetPodGroupSchedulingCycle(framework.NewCycleState())
		info, err := framework.NewPodInfo(member)
		must(err)
		must(r.Snapshot.AssumePod(info))
		defer func() { must(r.Snapshot.ForgetPod(r.Logger, member)) }()
	}
	_, status, _ := r.Profile.RunPreFilterPlugins(r.Ctx, state, pod)
	must(status.AsError())
	a := answers{Verdicts: map[string]string{}, AfterPreempting: map[string][]string{}}
	nodes, _ := r.Snapshot.List()
	for _, node := range nodes {
		name := node.Node().Name
		a.Verdicts[name] = describe(r.Profile.RunFilterPluginsWithNominatedPods(r.Ctx, state, pod, node))
		whatIf, emptied := state.Clone(), node.Snapshot()
		for _, victim := range node.GetPods() {
			must(emptied.RemovePod(r.Logger, victim.GetPod()))
			must(r.Profile.RunPreFilterExtensionRemovePod(r.Ctx, whatIf, pod, victim, emptied).AsError())
			a.AfterPreempting[name] = append(a.AfterPreempting[name], describe(r.Profile.RunFilterPluginsWithNominatedPods(r.Ctx, whatIf, pod, emptied)))
		}
		for _, reprieved := range node.GetPods() {
			emptied.AddPodInfo(reprieved)
			must(r.Profile.RunPreFilterExtensionAddPod(r.Ctx, whatIf, pod, reprieved, emptied).AsError())
			a.AfterPreempting[name] = append(a.AfterPreempting[name], describe(r.Profile.RunFilterPluginsWithNominatedPods(r.Ctx, whatIf, pod, emptied)))
		}
	}
	a.Scores, err = r.Score(state, pod, nodes)
	must(err)
	return a
}

// The cluster keeps changing under one instance of each scheduler, so what Berth remembers is tested too.
func TestVerdictsAndScoresAreStocks(t *testing.T) {
	for _, fastPath := range []bool{false, true} {
		t.Run(fmt.Sprint("hostname fast path ", fastPath), func(t *testing.T) {
			featuretesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.InterPodAffinityHostnameFastPath, fastPath)
			w := &twins{rigs: [2]*f.Rig{f.StockRig(t), f.BerthRig(t)}, nodes: map[string]*v1.Node{}}
			property.Check(t, func(t *rapid.T) {
				w.empty(t)
				for _, name := range namespaces {
					w.labelNamespace(t, name)
				}
				// The large cluster has more domains than upstream is shown.
				for range oneOf(t, "nodes", 1, 3, 6, 40) {
					w.addNode(t)
				}
				for range 30 {
					w.change(t)
					pod, gang := w.newPod(t, ""), some(t, "gang", func(t *rapid.T) *v1.Pod { return w.newPod(t, w.anyNode(t)) })
					if diff := cmp.Diff(ask(t, w.rigs[0], pod, gang), ask(t, w.rigs[1], pod, gang)); diff != "" {
						t.Fatalf("the answers differ (-stock +Berth):\n%s", diff)
					}
				}
			})
		})
	}
}

func TestAnEmptyDomainCountsThoughItsFirstNodeDoesNot(t *testing.T) {
	const spread = `spec: {nodeSelector: {kubernetes.io/arch: amd64}, topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
    whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}]}`
	for name, first := range map[string]*v1.Node{"tainted": f.Node("b1", f.Tainted(v1.TaintEffectNoSchedule)), "not selected": f.ARMNode("b1")} {
		r := f.BerthRig(t)
		for _, node := range []*v1.Node{f.Node("a1"), first, f.Node("b2")} {
			r.Cache.AddNode(r.Logger, node)
		}
		f.Must(t, r.Cache.AddPod(r.Logger, f.Pod("web-1", f.Multi, f.On("a1"))))
		scores, err := r.ScoreAll(f.Pod("web-2", f.Multi, spread))
		if fitting := slices.Sorted(maps.Keys(scores)); err != nil || !slices.Equal(fitting, []string{"b2"}) {
			t.Errorf("%s: the pod fits %q: %v", name, fitting, err)
		}
	}
}
