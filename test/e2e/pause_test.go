package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

func TestAPauseUndoesMovesAndOutlivesTheLeader(t *testing.T) {
	e := setup(t, zoned("a1", "b1", "p1", "q1")...).start()
	had := e.stuckMidMove(deployment("moving", 2, multi))
	t.Cleanup(func() { e.expectExit(e.cli("resume"), 0) })
	e.expectExit(e.cli("pause"), 0, "Moves are paused")
	e.expectNothingLost("moving", had)
	e.expectExit(e.cli("pause"), 0, "have been paused since")
	e.expectExit(e.cli("pause", "-n", "nowhere"), 2, "nowhere does not exist")

	e.berth.Kill()
	e.start()
	e.expectMetric(1, "berth_paused")
	e.applyPolicy(policy("web", "p=50,q=50"))
	e.apply(deployment("web", 10, multi))
	e.expectVerdict("web", "p:5 q:5", v1alpha1.ReasonOnTarget)
	e.apply(policy("web", "p=20,q=80"))
	e.expectVerdict("web", "p:5 q:5", v1alpha1.ReasonPaused)
	e.expectExit(e.cli("status", "-n", e.ns), 0, "Moves have been paused since", ": Paused")
	e.expectExit(e.cli("plan", "-f", e.file("policy.yaml", e.manifest(policy("web", "p=20,q=80")))), 0, "3 running pods would move", "moves are paused")

	e.expectExit(e.cli("resume"), 0, "allowed again")
	e.expectVerdict("web", "p:2 q:8", v1alpha1.ReasonOnTarget)
	e.expectMetric(0, "berth_paused")
}

func TestAPauseInTheWrongNamespaceIsNoSuccess(t *testing.T) {
	e := setup(t)
	e.expectExit(e.cli("pause", "-n", e.ns), 0, "no scheduler was found in "+e.ns, "until berth resume -n "+e.ns)
	scheduler := deployment("berth-scheduler", 0, multi)
	e.apply(scheduler)
	defer e.remove(scheduler)
	e.expectExit(e.cli("status", "-n", e.ns), 0, "Moves have been paused since")
	e.expectExit(e.cli("pause", "-n", "no-such-namespace"), 2, "run berth pause -n "+e.ns)
	e.expectExit(e.cli("pause"), 2, "run berth pause -n "+e.ns, "berth-system is marked as paused all the same")
	e.expectExit(e.cli("resume"), 2, "the mark on berth-system is cleared", "if its moves are to resume, run berth resume -n "+e.ns)
	e.expectExit(e.cli("resume", "-n", e.ns), 0, "allowed again")
}

func TestAnEditIsPreviewedAndObservedBeforeItIsMade(t *testing.T) {
	const observe = "rebalance: {mode: Observe}"
	e := setup(t, zoned("a1", "b1")...).start()
	web := deployment("web", 10, multi)
	e.applyPolicy(policy("web", "a=50,b=50"))
	e.apply(web)
	e.expectVerdict("web", "a:5 b:5", v1alpha1.ReasonOnTarget)

	edited := e.file("policy.yaml", e.manifest(policy("web", "a=20,b=80")))
	e.expectExit(e.cli("plan", "-f", edited), 0, "2/2", "8/8", "3 running pods would move; the counts now are a 5, b 5")
	e.expectExit(e.cli("plan", "-f", edited, "-o", "json"), 0, `"moves": 3`)
	e.expectVerdict("web", "a:5 b:5", v1alpha1.ReasonOnTarget)

	e.apply(policy("web", "a=20,b=80", observe))
	e.expectVerdict("web", "a:5 b:5", v1alpha1.ReasonObserving)
	e.scale(web, 12)
	e.expectVerdict("web", "a:5 b:7", v1alpha1.ReasonObserving)
	e.expectEvictions(0)
	e.apply(policy("web", "a=20,b=80"))
	e.expectVerdict("web", "a:2 b:10", v1alpha1.ReasonOnTarget)
}

func TestAPauseThatTimesOutSaysWhatIsNotKnown(t *testing.T) {
	silent := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	late := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	defer late.Close()
	e := setup(t)
	for server, timeout := range map[string]string{silent.URL: "200ms", late.URL: "1m"} {
		e.expectExit(e.cli("pause", "--server", server, "--insecure-skip-tls-verify", "--request-timeout", timeout), 2, "not known whether moves are paused", "--request-timeout")
	}
	e.expectExit(e.cli("pause", "--help"), 0, `(default "10s")`)
}
