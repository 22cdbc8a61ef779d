// Package fleet tests the built programs against a real Karmada with the members a, b and c. The tests share one,
// and run one at a time. Only "make test-fleet" runs them.
package fleet

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/fleet"
)

const root = "../.."

var (
	shared   *fleet.Fleet
	sequence int
)

func TestMain(m *testing.M) {
	if os.Getenv("BERTH_TEST_FLEET") == "" {
		fmt.Println("skipped: make test-fleet runs these tests")
		return
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	began := time.Now()
	progress := func(step string) { fmt.Printf("%5.1fs %s\n", time.Since(began).Seconds(), step) }
	var err error
	shared, err = fleet.Start(context.Background(), fleet.Options{
		Sandbox: filepath.Join(root, "bin/berth-sandbox"), Karmada: filepath.Join(root, "bin/karmada"), Audit: true, Progress: progress,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer shared.Stop()
	progress("The fleet is up in " + shared.Dir)
	m.Run()
}

// env is one test's part of the fleet: a namespace, and for the time being the way to every member.
type env struct {
	*testing.T
	*fleet.Fleet
	ctx context.Context
	ns  string
}

// setup gives a test a namespace on the hub, which Karmada copies to the members. Afterwards every member is Ready again.
func setup(t *testing.T) *env {
	t.Helper()
	sequence++
	e := &env{T: t, Fleet: shared, ctx: context.WithoutCancel(t.Context()), ns: fmt.Sprint("test-", sequence)}
	e.must(e.Hub.Apply(e.ctx, "", &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}}))
	// The lease of an earlier test's hub would say that this one's, which holds none, does not run.
	e.must(client.IgnoreNotFound(e.Hub.Client.CoordinationV1().Leases("berth-system").Delete(e.ctx, fleet.HubUser, metav1.DeleteOptions{})))
	t.Cleanup(func() {
		for _, m := range e.Members {
			e.must(m.Restore())
			e.must(m.AwaitReady(e.ctx, true))
		}
		e.must(e.Empty(e.ctx, e.ns))
		for _, m := range e.Members {
			e.until(func() error { return e.runs(m.Name, "", 0) })
		}
	})
	return e
}

func (e *env) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) until(condition func() error) {
	e.Helper()
	e.must(testbed.Until(e.ctx, func(context.Context) error { return condition() }))
}

// runs returns nil if a member has so many pods with these labels in the test's namespace.
func (e *env) runs(member, selector string, want int) error {
	pods, err := e.Member(member).Pods(e.ctx, e.ns, selector)
	if err == nil && len(pods) != want {
		err = fmt.Errorf("%s has %d pods, want %d", member, len(pods), want)
	}
	return err
}
