package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// status has each run of spaces as one.
func (e *env) status(args ...string) outcome {
	e.Helper()
	return squeezed(e.cli(append([]string{"status", "-n", e.ns}, args...)...))
}

func squeezed(o outcome) outcome {
	o.stdout = strings.Join(strings.Fields(o.stdout), " ")
	return o
}

func TestStatusTheMorningAfter(t *testing.T) {
	e := setup(t, testbed.Node("fixed", "linux/amd64"), testbed.Node("spot", "linux/arm64", gkeSpot, "true"))
	e.berth = e.replica()
	const byCapacity = "spreadConstraints: {topologyKey: " + apis.LabelCapacityType + "}"
	e.applyPolicy(policy("api", "on-demand=100", byCapacity), policy("legacy", "arm64=50,amd64=50", byArch))
	legacy := deployment("legacy", 2, amd64Only)
	e.apply(deployment("api", 4, multi), legacy, pod("other", multi, stock))
	e.expect("api", host, "fixed:4")
	e.expect("legacy", host, "fixed:2")
	e.apply(policy("api", "spot=75,on-demand=25", byCapacity))
	e.expectVerdict("api", "on-demand:1 spot:3", "OnTarget")
	e.expectMoves("Deployment/api", "Succeeded:3")

	const totals = "Workloads 2 split: 1 on target, 1 off target Pods 7 in all, 1 with no node, 1 not managed by Berth " +
		"by capacity 3 on-demand, 3 spot by platform 3 linux/amd64, 3 linux/arm64 Moves 3 in the last day: 3 succeeded Leader"
	// The image is named at once, though no move is due for five minutes.
	e.expectExit(e.status(), 0, totals, "holds the lease kube-system/berth Deployment/legacy", "(policy legacy): NoRoom", amd64Only+`" is built only for linux/amd64`,
		"OnTarget on-demand 1/1, spot 3/3")
	off := e.status("--off-target", "--check")
	if e.expectExit(off, 1, totals, "Deployment/legacy"); strings.Contains(off.stdout, "Deployment/api") {
		t.Errorf("it lists what is on target: %s", off)
	}
	e.expectExit(e.status("-o", "json", "--check"), 1, `"total": 2, "onTarget": 1, "offTarget": 1`, `"spot": 3`, `"succeeded": 3`, `"state": "Elected"`, `"cause": "Edit", "outcome": "Succeeded"`)

	e.remove(legacy)
	e.expect("legacy", host, "")
	e.until(func() error { return contains(e.status("--check").String(), "exit 0", "1 on target, 0 off target") })
}

func TestTheCommandsSayThatThereIsNoLeader(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...)
	e.berth = e.replica()
	calm := e.in(e.namespace())
	calm.runInA(deployment("calm", 1, multi))
	had := e.stuckMidMove(deployment("web", 1, multi))
	calm.expectExit(calm.status("--check"), 0, "holds the lease")

	e.berth.Kill()
	e.until(func() error {
		return contains(calm.status("--check").String(), "exit 1", "1 on target, 0 off target", "Berth has no leader")
	})
	e.expectExit(e.status(), 0, "Leader none: the lease kube-system/berth ran out", "(policy web): NoLeader", "1 under way", had["web"]+" on a1", "berth undo-moves")
	e.expectExit(e.status("-o", "json"), 0, `"state": "None"`, `"oldPods": [ { "name": "`+had["web"])
	t.Cleanup(func() { e.expectExit(e.cli("resume"), 0, "allowed again", "Berth has no leader") })
	e.expectExit(e.cli("pause"), 0, "Moves are paused", "Berth has no leader", "berth undo-moves")
}

func TestStatusClaimsOnlyWhatItCanSee(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.expectExit(e.status("--check"), 0, "--check found no split to judge")
	e.apply(onto("a,b", deployment("annotated", 2, multi)))
	e.expect("annotated", zone, "a:1 b:1")
	e.expectExit(e.status("--check"), 0, "1 on target", "Leader unknown: there is no lease", "--check judged the splits alone")

	viewer := e.tenant("view")
	e.until(func() error {
		return contains(e.status("--check", "--kubeconfig", viewer).String(), "exit 0", "1 on target", "by capacity 2 unknown", "Leader unknown: no permission", "--check judged the splits alone")
	})
	e.applyPolicy(policy("web", "a=100"))
	e.apply(deployment("web", 2, multi))
	e.expect("web", zone, "a:2")
	e.expectExit(e.status("--check", "--kubeconfig", viewer), 1, "1 on target, 0 off target, 1 unknown", "Deployment/web in "+e.ns+": Unknown", "you may not list the policies")
	e.expectExit(e.status("--check", "--kubeconfig", viewer, "-n", v1.NamespaceDefault), 2, "nothing was checked")
}

func TestStatusLooksImagesUpSideBySide(t *testing.T) {
	e := setup(t, amdAndARM()...)
	r := e.registry(images.Open)
	e.must(e.Configure(e.ctx, e.settings))
	var names []string
	for i := range 3 {
		image, _ := r.Push(fmt.Sprintf("app-%d:1", i), images.Index("linux/amd64"))
		app := fmt.Sprint("app-", i)
		e.apply(policy(app, "arm64=100", byArch), deployment(app, 1, image))
		e.until(func() error { return equal(len(e.pods(app)), 1) })
		names = append(names, image+`" is built only for`)
	}
	// The registry answers for no image until it has been asked for all three.
	var asked atomic.Int32
	all := make(chan struct{})
	r.SetFault(func(_ http.ResponseWriter, request *http.Request) bool {
		if !strings.Contains(request.URL.Path, "/manifests/") {
			return false
		}
		if asked.Add(1) == 3 {
			close(all)
		}
		select {
		case <-all:
			return false
		case <-request.Context().Done():
			return true
		}
	})
	e.expectExit(e.status(), 0, names...)
}

func TestAKeyThatIsOnNoNodeIsNotBalanced(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(policy("web", "", "spreadConstraints: {topologyKey: example.com/rack}"), policy("even", "a=50,b=50", "spreadConstraints: {evenAcross: example.com/row}"))
	e.expectCondition("web", "Balanced", "NoSuchKey", "example.com/rack")
	annotated := onto("a,b", deployment("annotated", 2, multi))
	annotated.Annotations["berth.dev/spread-even-across"] = "example.com/hall"
	e.apply(deployment("web", 2, multi), deployment("even", 2, multi), annotated)
	e.expect("web", "example.com/rack", ":2")
	e.expectVerdict("even", "a:1 b:1", "NoSuchKey")
	e.expectReason("even", "NoSuchKey", "example.com/row")
	e.until(func() error {
		return contains(e.kubectl("", "get", "replicasets", "-l", "app=annotated", "-o", "yaml").String(), "NoSuchKey", "label example.com/hall")
	})
	e.expectExit(e.cli("status", "-n", e.ns), 0, "(policy web): NoSuchKey", "label example.com/rack", "(policy even): NoSuchKey", "(annotation): NoSuchKey")

	e.applyPolicy(policy("web", ""))
	e.expectVerdict("web", "a:1 b:1", "OnTarget")
	for _, node := range zoned("a1", "b1") {
		node.Labels["example.com/row"] = "1"
		e.apply(node)
	}
	e.expectVerdict("even", "a:1 b:1", "OnTarget")
	e.expectEvictions(0)
}

func TestAPolicyForAnotherSchedulersPodsIsNotBalanced(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(policy("web", "a=100"))
	e.expectCondition("web", "Balanced", "NoPods")
	web := deployment("web", 2, multi, stock)
	e.apply(web)
	e.expectCondition("web", "Balanced", "OtherScheduler", "default-scheduler")
	e.expectExit(e.cli("status", "-n", e.ns), 0, `SchedulePolicy "web"`, "default-scheduler")
	e.remove(web)
	e.expectCondition("web", "Balanced", "NoPods")

	// Beside pods of Berth's, the others are of no concern.
	e.apply(deployment("foreign", 2, multi, stock, labelled("tier", "x")), deployment("own", 2, multi, labelled("tier", "x")))
	e.expect("own", zone, "a:1 b:1")
	e.applyPolicy(policy("tier", "a=50,b=50", "resourceSelectors: {labelSelectors: [{matchLabels: {app: own}}, {matchLabels: {app: foreign}}]}"))
	e.expectVerdict("tier", "a:1 b:1", "OnTarget")
}

func TestTheSplitHoldsWithAllScoringDisabled(t *testing.T) {
	all := configv1.PluginSet{Disabled: []configv1.Plugin{{Name: "*"}}}
	for name, plugins := range map[string]*configv1.Plugins{"score": {Score: all}, "and preScore": {Score: all, PreScore: all}} {
		t.Run(name, func(t *testing.T) {
			e := setup(t, zoned("a1", "a2", "a3", "b1")...)
			e.settings.Profiles[0].Plugins, e.settings.Spread.Rebalance.Enabled = plugins, false
			e.start().apply(onto("a=10,b=90", deployment("web", 30, multi)))
			e.expect("web", zone, "a:3 b:27")
			e.must(contains(e.berth.Output(), `Profile "berth" disables all plugins at score, but WeightedSpread stays`))
		})
	}
}
