package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

func (e *env) pods(app string) []v1.Pod {
	e.Helper()
	pods, err := e.Pods(e.ctx, e.ns, "app="+app)
	e.must(err)
	return pods
}

func format(counts map[string]int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s:%d", key, counts[key]))
	}
	return strings.Join(parts, " ")
}

// placement counts an app's pods by a label of their node, as in "Pending:1 a:2". A pod is Pending once
// the scheduler has said so, and counts for its node once it runs there.
func (e *env) placement(app, label string) map[string]int {
	e.Helper()
	counts, values := map[string]int{}, map[string]string{}
	for _, pod := range e.pods(app) {
		switch name := pod.Spec.NodeName; {
		case kubelet.Failure(&pod) != "":
			counts["Failing"]++
		case testbed.Unschedulable(&pod) != "":
			counts["Pending"]++
		case pod.Status.Phase != v1.PodRunning:
			counts["Starting"]++
		default:
			if _, ok := values[name]; !ok {
				node := &v1.Node{}
				e.must(client.IgnoreNotFound(e.Objects.Get(e.ctx, client.ObjectKey{Name: name}, node)))
				values[name] = node.Labels[label]
			}
			counts[values[name]]++
		}
	}
	return counts
}

// expect waits for a placement. A pod that is never retried waits five minutes, which is longer than this does.
func (e *env) expect(app, label, want string) {
	e.Helper()
	e.until(func() error {
		if got := format(e.placement(app, label)); got != want {
			return fmt.Errorf("%s is at %q, want %q; reasons: %s", app, got, want, e.reasons(app))
		}
		return nil
	})
}

func (e *env) reasons(app string) string {
	var reasons []string
	for _, pod := range e.pods(app) {
		reasons = append(reasons, testbed.Unschedulable(&pod)+kubelet.Failure(&pod))
	}
	slices.Sort(reasons)
	return strings.Join(slices.Compact(reasons), "\n")
}

// expectPending waits for the scheduler to give a reason with all these texts.
func (e *env) expectPending(app string, texts ...string) {
	e.Helper()
	e.until(func() error { return contains(e.reasons(app), append(texts, "nodes are available")...) })
}

// expectCondition waits for a policy's condition at its current generation, and returns its status.
func (e *env) expectCondition(name, conditionType, reason string, texts ...string) v1alpha1.SchedulePolicyStatus {
	e.Helper()
	var p v1alpha1.SchedulePolicy
	e.until(func() error {
		e.must(e.Objects.Get(e.ctx, client.ObjectKey{Name: name}, &p))
		c := meta.FindStatusCondition(p.Status.Conditions, conditionType)
		if c == nil || c.ObservedGeneration != p.Generation || c.Reason != reason {
			return fmt.Errorf("policy %s at generation %d is not %s: %+v", name, p.Generation, reason, p.Status)
		}
		return contains(c.Message, texts...)
	})
	return p.Status
}

// expectVerdict waits for the rebalancer to have seen a policy's one group at these counts, and to give this
// reason for doing nothing. That is the moment at which it would have evicted a pod, had it wanted to.
func (e *env) expectVerdict(name, counts, reason string) {
	e.Helper()
	e.until(func() error {
		status := e.expectCondition(name, v1alpha1.ConditionBalanced, reason)
		seen := map[string]int{}
		for _, group := range status.Groups {
			for _, domain := range group.Domains {
				seen[domain.Value] += int(domain.Actual)
			}
		}
		if format(seen) != counts {
			return fmt.Errorf("the status has %q, want %q", format(seen), counts)
		}
		return nil
	})
}

func (e *env) expectRolledOut(d *appsv1.Deployment) {
	e.Helper()
	e.until(func() error {
		e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(d), d))
		if s, want := d.Status, *d.Spec.Replicas; s.ObservedGeneration != d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.ReadyReplicas != want {
			return fmt.Errorf("%s is rolling out: %+v", d.Name, s)
		}
		return nil
	})
}

// events returns the messages of a namespace's events with a reason.
func (e *env) events(reason string) []string {
	e.Helper()
	list, err := e.Client.EventsV1().Events(e.ns).List(e.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	e.must(err)
	var notes []string
	for _, event := range list.Items {
		notes = append(notes, event.Note)
	}
	return notes
}

func (e *env) expectEvents(reason string, n int, texts ...string) {
	e.Helper()
	e.until(func() error {
		notes := e.events(reason)
		if len(notes) != n {
			return fmt.Errorf("%d %s events, want %d: %q", len(notes), reason, n, notes)
		}
		return contains(strings.Join(notes, "\n"), texts...)
	})
}

func (e *env) metric(name string, labels ...string) float64 {
	e.Helper()
	value, err := e.Metric(e.ctx, e.berth, name, labels...)
	e.must(err)
	return value
}

func (e *env) expectMetric(want float64, name string, labels ...string) {
	e.Helper()
	e.until(func() error {
		if got := e.metric(name, labels...); got != want {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

// calls returns the requests that Berth's ServiceAccounts have made during the test.
func (e *env) calls() []testbed.Call {
	e.Helper()
	calls, err := e.Calls(e.auditFrom)
	e.must(err)
	return slices.DeleteFunc(calls, func(c testbed.Call) bool { return !strings.HasPrefix(c.Account, "berth-") })
}

// writes counts Berth's successful writes to a resource.
func (e *env) writes(resource string) int {
	return len(slices.DeleteFunc(e.calls(), func(c testbed.Call) bool {
		return !c.Writes() || c.Resource != resource || c.Status >= http.StatusBadRequest
	}))
}

func (e *env) expectEvictions(want int) {
	e.Helper()
	// The audit log is written after the answer is sent.
	e.until(func() error {
		if e.writes("pods/eviction") < want {
			return errors.New("too few evictions")
		}
		return nil
	})
	if got := e.writes("pods/eviction"); got != want {
		e.Fatalf("%d evictions, want %d: %q", got, want, e.events("Rebalanced"))
	}
}

// nudge makes the rebalancer decide a few more times on each of the namespace's groups, so that a test can show that it stays still.
func (e *env) nudge() {
	e.Helper()
	for i := range 3 {
		passes := e.metric("berth_rebalance_pass_duration_seconds_count")
		e.apply(budget("nudge", i))
		e.until(func() error {
			if e.metric("berth_rebalance_pass_duration_seconds_count") == passes {
				return errors.New("no pass")
			}
			return nil
		})
	}
}
