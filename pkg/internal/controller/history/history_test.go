package history

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

var now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

func ended(name string, controller types.UID, age time.Duration) *v1alpha1.PodMove {
	at := metav1.NewMicroTime(now.Add(-age))
	return &v1alpha1.PodMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: v1alpha1.PodMoveSpec{Controller: v1alpha1.Reference{UID: controller}},
		Status: v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveSucceeded, StartTime: at, CompletionTime: at},
	}
}

// many returns moves of the last hours, shared among some controllers. The first is the latest.
func many(moves, controllers int) (all []*v1alpha1.PodMove) {
	for i := range moves {
		all = append(all, ended(fmt.Sprint(i), types.UID(fmt.Sprint(i%controllers)), time.Duration(i)*time.Second))
	}
	return all
}

func TestWhatIsKept(t *testing.T) {
	running, backingOff := ended("running", "0", 2*maxAge), ended("backing-off", "0", 23*time.Hour)
	running.Status.Phase, backingOff.Status.BackoffUntil = v1alpha1.MoveRunning, metav1.NewMicroTime(now.Add(time.Hour))
	for name, tc := range map[string]struct {
		all  []*v1alpha1.PodMove
		want string
	}{
		"a week":                 {[]*v1alpha1.PodMove{ended("old", "a", maxAge+time.Second), ended("young", "a", maxAge), running}, "[old]"},
		"so many of one":         {append(many(maxPerController+1, 1), backingOff, ended("other", "b", 24*time.Hour)), "[500]"},
		"so many of the cluster": {append(many(maxPerCluster+1, 100), backingOff, running), "[10000]"},
	} {
		var got []string
		for _, m := range expired(tc.all, now) {
			got = append(got, m.Name)
		}
		if fmt.Sprint(got) != tc.want {
			t.Errorf("%s: %v are deleted, want %s", name, got, tc.want)
		}
	}
}

func TestAnOutcomeCountsBeforeItIsStored(t *testing.T) {
	var up atomic.Bool
	var stored atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		stored.Add(1)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	moves, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	s, done := New(moves, clocktesting.NewFakePassiveClock(now)), ended("web-1", "a", 0)
	done.ResourceVersion = "1"
	started := done.DeepCopy()
	started.Status.Phase = v1alpha1.MoveRunning
	s.put(started)
	if s.Close(t.Context(), done) == nil || s.Sweep(t.Context()) == nil {
		t.Error("it claims to be stored")
	}
	if s.put(started); len(s.Running()) > 0 || len(s.Of("shop", "a")) != 1 || len(s.Of("other", "a")) > 0 {
		t.Errorf("after a late event it has %+v", s.moves)
	}
	up.Store(true)
	if err := errors.Join(s.Sweep(t.Context()), s.Sweep(t.Context())); err != nil || stored.Load() != 1 {
		t.Errorf("%d writes: %v", stored.Load(), err)
	}
}
