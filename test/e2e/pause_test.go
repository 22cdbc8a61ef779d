package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

func TestAPauseUndoesMovesAndOutlivesTheLeader(t *testing.T) {
	e := setup(t, zoned("a1", "b1", "p1", "q1")...).start()
	had := e.stuckMidMove(deployment("moving", 2, multi))
	t.Cleanup(func() { e.expectExit(e.cli("resume"), 0) })
	e.expectExit(e.cli("pause"), 0, "Moves are paused")
	e.expectNothingLost("moving", had)
	e.expectExit(e.cli("pause"), 0, "have been paused since")
	e.expectExit(e.cli("pause", "-n", "nowhere"), 2, "run berth pause -n berth-system")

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

// expectPaused wants these namespaces to be marked, and no other.
func (e *env) expectPaused(want ...string) {
	e.Helper()
	all, err := e.Client.CoreV1().Namespaces().List(e.ctx, metav1.ListOptions{})
	e.must(err)
	var marked []string
	for _, namespace := range all.Items {
		if metav1.HasAnnotation(namespace.ObjectMeta, apis.AnnotationPaused) {
			marked = append(marked, namespace.Name)
		}
	}
	e.must(equal(fmt.Sprint(marked), fmt.Sprint(want)))
}

func TestACommandInTheWrongNamespaceChangesNothing(t *testing.T) {
	e := setup(t)
	t.Cleanup(func() { e.expectExit(e.cli("resume"), 0) })
	namesake := deployment("berth-scheduler", 0, multi)
	e.apply(namesake)
	for _, command := range []string{"pause", "resume", "undo-moves"} {
		for _, wrong := range []string{e.ns, "default", "no-such-namespace"} {
			e.expectExit(e.cli(command, "-n", wrong), 2, "nothing was changed", "run berth "+command+" -n berth-system")
		}
	}
	e.expectPaused()
	e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(namesake), namesake))
	e.must(equal(namesake.Annotations[apis.AnnotationHoldMoves], ""))

	e.expectExit(e.cli("undo-moves"), 0, "No move is under way")
	e.expectExit(e.cli("pause"), 0, "Moves are paused")
	e.expectPaused(testbed.Namespace)
	e.expectExit(e.cli("status", "-n", e.ns), 0, "Moves have been paused since")

	// The rights to get and patch the namespace are enough.
	operator := e.reader(`{apiGroups: [""], resources: [namespaces], verbs: [get, patch]}`)
	e.expectExit(e.cli("resume", "--kubeconfig", operator), 0, "allowed again", "is taken to be Berth's namespace")
	for _, rule := range []string{`{apiGroups: [""], resources: [namespaces], verbs: [get, patch]}`, `{apiGroups: ["", apps], resources: [namespaces, deployments], verbs: [get, list, patch]}`} {
		e.expectExit(e.cli("pause", "-n", e.ns, "--kubeconfig", e.reader(rule)), 2, "no permission to get the ClusterRoleBinding", "nothing was changed", "--force")
	}
	e.expectPaused()
}

func TestAPauseFindsBerthHoweverItIsInstalled(t *testing.T) {
	e := setupAlone(t)
	e.expectExit(e.cli("pause"), 2, "berth-system does not exist")
	e.must(e.CreateNamespace(e.ctx, testbed.Namespace, nil))
	e.apply(deployment("berth-scheduler", 0, multi))
	e.expectExit(e.cli("pause", "-n", e.ns), 2, "run berth pause -n berth-system", "--force")
	e.expectExit(e.cli("pause"), 0, "Moves are paused")
	e.expectExit(e.cli("pause", "-n", e.ns, "--force"), 0, "Moves are paused")
	e.expectPaused(testbed.Namespace, e.ns)

	e.expectExit(e.kubectl("", "create", "clusterrolebinding", "berth-scheduler", "--clusterrole=view", "--serviceaccount=test:berth-scheduler"), 0)
	e.expectExit(e.cli("resume"), 2, "run berth resume -n test")
	e.expectExit(e.cli("resume", "-n", e.ns), 0, "allowed again")
	viewer := e.reader(`{apiGroups: ["", apps], resources: [namespaces, deployments], verbs: [get, list, patch]}`)
	e.expectExit(e.cli("pause", "-n", "default", "--kubeconfig", viewer), 2, "not known to be Berth's namespace")
	e.expectExit(e.cli("resume", "-n", e.ns, "--kubeconfig", viewer, "--force"), 0, "not paused in test")
	e.expectPaused(testbed.Namespace)
}

func TestAHubIsNoTargetForUndoMoves(t *testing.T) {
	hub := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	}))
	defer hub.Close()
	e := setup(t)
	e.expectExit(e.cli("undo-moves", "--server", hub.URL, "--insecure-skip-tls-verify"), 2, "Karmada control plane", "berth pause")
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
	silent := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has gone.
		<-r.Context().Done()
	}))
	defer silent.Close()
	late := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	defer late.Close()
	e := setup(t)
	for server, timeout := range map[string]string{silent.URL: "200ms", late.URL: "1m"} {
		e.expectExit(e.cli("pause", "--server", server, "--insecure-skip-tls-verify", "--request-timeout", timeout), 2, "not known whether moves are paused", "--request-timeout")
	}
	e.expectExit(e.cli("pause", "--help"), 0, `(default "10s")`)
}
