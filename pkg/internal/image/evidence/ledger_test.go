package evidence_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clocktesting "k8s.io/utils/clock/testing"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// world is a ledger over the nodes amd, arm and emulating.
type world struct {
	*evidence.Ledger
	clock *clocktesting.FakeClock
	pods  []*v1.Pod
}

var key = evidence.Key{Namespace: f.Pod("p", app).Namespace, Image: app}

func newWorld() *world {
	w := &world{clock: clocktesting.NewFakeClock(noon)}
	nodes := map[string]*v1.Node{"amd": f.Node("amd"), "arm": f.ARMNode("arm"), "emulating": f.ARMNode("emulating", f.Annotation(apis.AnnotationExtraPlatforms, "linux/amd64"))}
	w.Ledger = evidence.NewLedger(evidence.Cluster{Pods: func(string) []*v1.Pod { return w.pods }, Node: func(name string) *v1.Node { return nodes[name] }}, w.clock)
	return w
}

// add shows the ledger a new pod, a minute after the last.
func (w *world) add(node, digest, state string, patches ...string) *v1.Pod {
	w.clock.Step(time.Minute)
	if state == "" {
		state = fmt.Sprintf("ready: true, state: {running: {startedAt: %s}}", w.clock.Now().Format(time.RFC3339))
	}
	if digest != "" {
		state += ", imageID: r.test/app@" + digest
	}
	pod := f.Pod(fmt.Sprint("p", len(w.pods)), app, append(patches, f.On(node), status(state))...)
	pod.CreationTimestamp, w.pods = metav1.NewTime(w.clock.Now()), append(w.pods, pod)
	w.clock.Step(evidence.Steady)
	w.Observe(pod)
	return pod
}

func (w *world) standings(digest string, patches ...string) string {
	var parts []string
	for _, finding := range w.Of(f.Pod("next", app, patches...), app, digest) {
		parts = append(parts, fmt.Sprint(strings.TrimPrefix(finding.Platform, "linux/"), ":", finding.Standing))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func TestStandings(t *testing.T) {
	const script = "spec: {containers: [{name: main, image: r.test/app:1, command: [/script]}]}"
	for name, tc := range map[string]struct {
		play func(*world)
		// digest is the registry's, and next patches the pod that asks.
		digest, next, want string
	}{
		"a run of an image that nobody follows": {play: func(w *world) { w.add("amd", "d1", "") }},
		"a run from before it was followed":     {play: func(w *world) { w.add("amd", "d1", ""); w.Follow(key) }, want: "amd64:Runs"},
		"a run by emulation":                    {play: func(w *world) { w.Follow(key); w.add("emulating", "d1", "") }},
		"a failed pull":                         {play: func(w *world) { w.add("arm", "", noMatch) }, want: "arm64:Closed"},
		"in another namespace":                  {play: func(w *world) { w.add("arm", "", noMatch) }, next: f.In("other")},
		"an exit at once":                       {play: func(w *world) { w.add("arm", "d1", backOff+wrong) }},
		"a failure expires":                     {play: func(w *world) { w.add("arm", "", noMatch); w.clock.Step(10 * time.Minute) }, want: "arm64:Doubted"},
		"but not while its pod fails": {play: func(w *world) {
			pod := w.add("arm", "", noMatch)
			w.clock.Step(6 * time.Minute)
			w.Observe(pod)
			w.clock.Step(6 * time.Minute)
		}, want: "arm64:Closed"},
		"a second failure lasts twice as long": {play: func(w *world) {
			w.add("arm", "", noMatch)
			w.clock.Step(time.Hour)
			w.add("arm", "", noMatch)
			w.clock.Step(19 * time.Minute)
		}, want: "arm64:Closed"},
		"a failure of the registry's digest lasts": {play: func(w *world) { w.add("arm", "d1", badFormat); w.clock.Step(1000 * time.Hour) }, digest: "d1", want: "arm64:Closed"},
		"the registry has another digest":          {play: func(w *world) { w.add("arm", "d1", badFormat) }, digest: "d2"},
		"a node's old copy fails under that one":   {play: func(w *world) { w.add("arm", "d1", badFormat); w.Tie(key, "linux/arm64", "d2") }, digest: "d2", want: "arm64:Closed"},
		"a later pod runs there":                   {play: func(w *world) { w.add("arm", "", noMatch); w.add("arm", "d2", "") }, want: "arm64:Runs"},
		"an earlier pod runs there": {play: func(w *world) {
			old := w.add("arm", "d1", "")
			w.add("arm", "", noMatch)
			w.Observe(old)
		}, want: "arm64:Closed"},
		"the tag moves": {play: func(w *world) {
			failing := w.add("arm", "d1", badFormat)
			old := w.add("amd", "d1", "")
			w.add("amd", "d2", "")
			w.Observe(old)
			w.Observe(failing)
		}, want: "amd64:Runs"},
		"a node starts its old copy": {play: func(w *world) {
			w.Follow(key)
			w.add("amd", "d1", "")
			w.add("amd", "d2", "")
			w.add("arm", "", noMatch)
			w.add("amd", "d1", "")
		}, want: "amd64:Runs arm64:Closed"},
		"each platform reports its own digest": {play: func(w *world) { w.Follow(key); w.add("amd", "d1", ""); w.add("arm", "d2", "") }, want: "amd64:Runs arm64:Runs"},
		"one node has a damaged layer":         {play: func(w *world) { w.Follow(key); w.add("amd", "d1", ""); w.add("amd", "d1", badFormat) }, want: "amd64:Runs"},
		"one script is bad":                    {play: func(w *world) { w.add("amd", "d1", badFormat, script); w.add("amd", "d1", "") }, want: "amd64:Runs"},
		"for that script": {
			play: func(w *world) { w.add("amd", "d1", badFormat, script); w.add("amd", "d1", "") }, next: script, want: "amd64:Closed",
		},
		"for other arguments": {
			play: func(w *world) { w.add("amd", "d1", badFormat, "spec: {containers: [{name: main, args: [/tool]}]}") },
			next: "spec: {containers: [{name: main, args: [sleep]}]}", want: "amd64:Doubted",
		},
		"Wasm failed for want of its class": {play: func(w *world) { w.add("amd", "d1", badFormat) }, next: "spec: {runtimeClassName: spin}", want: "amd64:Doubted"},
	} {
		w := newWorld()
		tc.play(w)
		if got := w.standings(tc.digest, tc.next); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

// A record that went on changing would be written for ever, and its platforms would open and close.
func TestSeeingTheSamePodsAgainSettles(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		w := newWorld()
		w.Follow(key)
		for range rapid.IntRange(1, 8).Draw(t, "pods") {
			w.add(rapid.SampledFrom([]string{"amd", "arm"}).Draw(t, "node"), rapid.SampledFrom([]string{"", "d1", "d2", "d3"}).Draw(t, "digest"),
				rapid.SampledFrom([]string{"", noMatch, badFormat}).Draw(t, "state"))
		}
		changes := 0
		w.OnChange(func(evidence.Key) { changes++ })
		w.clock.Step(evidence.Steady)
		for range 3 {
			changes = 0
			for _, pod := range rapid.Permutation(w.pods).Draw(t, "order") {
				w.Observe(pod)
			}
		}
		if changes > 0 {
			t.Fatalf("%d more changes: %+v", changes, w.Record(key))
		}
	})
}

func TestWhereAWorkloadRanBefore(t *testing.T) {
	revision := func(hash string) []string {
		return []string{f.OwnedBy("apps/v1", "ReplicaSet", "web-"+hash), f.Label("pod-template-hash", hash)}
	}
	w, next := newWorld(), f.Pod("next", "other", revision("c")...)
	w.Follow(key)
	w.add("amd", "d1", "", append(revision("a"), "spec: {containers: [{name: main, image: first}]}")...)
	w.add("arm", "d1", "", revision("b")...)
	w.Observe(w.pods[0])
	restarted := newWorld()
	restarted.Put(w.Record(key))
	for _, ledger := range []*world{w, restarted} {
		if got := ledger.RanBefore(next); !slices.Equal(got, []string{"linux/arm64"}) {
			t.Errorf("it ran on %q", got)
		}
	}
	w.add("amd", "", noMatch, append(revision("c"), "spec: {initContainers: [{name: init, image: public}], containers: [{name: main, image: third}]}",
		"status: {initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]}")...)
	if got := w.RanBefore(next); !slices.Equal(got, []string{"linux/arm64"}) {
		t.Errorf("after only an init container it ran on %q", got)
	}
	nightly := func(at string) string { return f.OwnedBy("batch/v1", "Job", "nightly-"+at) }
	w.add("arm", "d1", "", nightly("29000000"))
	if len(w.RanBefore(f.Pod("p", "other", nightly("29001440")))) != 1 || len(w.RanBefore(f.Pod("p", "other", nightly("b")))) != 0 {
		t.Error("only a CronJob's Jobs are one workload")
	}
}

func TestASuspicionIsOnlyItsControllers(t *testing.T) {
	w, job := newWorld(), f.OwnedBy("batch/v1", "Job", "j")
	suspect := func(pod *v1.Pod) bool {
		return w.Suspect(pod, slices.Collect(evidence.Reports(pod, w.clock.Now()))[0])
	}
	first := w.add("arm", "d1", "state: "+wrong, job)
	if got := []bool{suspect(first), suspect(first), suspect(w.add("arm", "d1", "state: "+wrong, job))}; !slices.Equal(got, []bool{false, false, true}) {
		t.Errorf("repeated: %v", got)
	}
	if own, other := w.standings("", job), w.standings("", f.OwnedBy("batch/v1", "Job", "other")); own != "arm64:Suspected" || other != "" || w.Record(key) != nil {
		t.Errorf("%q, %q, %+v", own, other, w.Record(key))
	}
}

func TestStoredRecords(t *testing.T) {
	leader, standby := newWorld(), newWorld()
	leader.Lead()
	leader.add("arm", "", noMatch)
	first := leader.Record(key)
	leader.add("amd", "d1", "")
	standby.Follow(key)
	for w, want := range map[*world]string{leader: "amd64:Runs arm64:Closed", standby: "arm64:Closed"} {
		if w.Put(first); w.standings("") != want {
			t.Errorf("got %q, want %q", w.standings(""), want)
		}
		if w.Delete(first); w.standings("") != "" {
			t.Errorf("%q outlived the record", w.standings(""))
		}
	}
	misnamed := &v1alpha1.ImageEvidence{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: "copy"}, Image: app, Failures: first.Failures}
	if standby.Put(misnamed); standby.standings("") != "" {
		t.Error("a record of another name counts")
	}
}

// Pods are retried when something is learnt, so a record that only comes to be, or is used again, must not count.
func TestWhatCountsAsLearnt(t *testing.T) {
	follow := func(w *world) { w.Follow(key) }
	fail := func(w *world) { w.add("arm", "", noMatch) }
	other := newWorld()
	follow(other)
	empty := other.Record(key)
	fail(other)
	failed := other.Record(key)
	for name, tc := range map[string]struct {
		given, play func(*world)
		learnt      bool
	}{
		"an image is followed":            {play: follow},
		"its empty record is stored":      {given: follow, play: func(w *world) { w.Put(empty) }},
		"it is still in use after weeks":  {given: fail, play: func(w *world) { w.clock.Step(30 * 24 * time.Hour); w.Sweep() }},
		"it runs":                         {given: follow, play: func(w *world) { w.add("amd", "d1", "") }, learnt: true},
		"it fails":                        {play: fail, learnt: true},
		"the leader stores a failure":     {given: follow, play: func(w *world) { w.Put(failed) }, learnt: true},
		"the leader knows of no failure":  {given: fail, play: func(w *world) { w.Put(empty) }, learnt: true},
		"a record of failures is deleted": {given: func(w *world) { w.Put(failed) }, play: func(w *world) { w.Delete(failed) }, learnt: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			if tc.given != nil {
				tc.given(w)
			}
			changed, learnt := false, false
			w.OnChange(func(evidence.Key) { changed = true })
			w.OnLearnt(func(evidence.Key) { learnt = true })
			if tc.play(w); !changed || learnt != tc.learnt {
				t.Errorf("changed: %v, learnt: %v; want true, %v", changed, learnt, tc.learnt)
			}
		})
	}
}

func TestSweep(t *testing.T) {
	w := newWorld()
	w.add("arm", "", noMatch)
	w.Put(w.Record(key))
	for _, step := range []struct {
		days  int
		inUse bool
		want  int
	}{{15, true, 0}, {13, false, 0}, {1, false, 1}} {
		if w.clock.Step(time.Duration(step.days) * 24 * time.Hour); !step.inUse {
			w.pods = nil
		}
		if got := w.Sweep(); len(got) != step.want {
			t.Errorf("%+v: %v", step, got)
		}
	}
}

func TestAnyImageHasAValidName(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		if name := evidence.Name(rapid.String().Draw(t, "image")); len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Fatal(name)
		}
	})
}
