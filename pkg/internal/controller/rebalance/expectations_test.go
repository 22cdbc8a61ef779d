package rebalance

import (
	"io"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestExpectations(t *testing.T) {
	before := &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "p", ResourceVersion: "1"}}
	changed, terminating := before.DeepCopy(), before.DeepCopy()
	changed.ResourceVersion, terminating.DeletionTimestamp = "2", &metav1.Time{}
	for name, tc := range map[string]struct {
		verb  move.Verb
		err   error
		shown *v1.Pod
		after time.Duration
		waits bool
	}{
		"a patch that the cache lacks":     {move.Detach, nil, before, time.Minute, true},
		"a patch that it shows":            {move.Detach, nil, changed, 0, false},
		"a patch that it never shows":      {move.Restore, nil, before, writeTimeout, false},
		"another change to an evicted pod": {move.EvictFirst, nil, changed, 0, true},
		"an eviction that it shows":        {move.Finish, nil, terminating, 0, false},
		"a refused write":                  {move.Detach, apierrors.NewTooManyRequests("", 0), before, 0, false},
		"a write with no answer":           {move.Detach, io.EOF, before, time.Second, true},
		"the same, much later":             {move.Detach, io.EOF, before, unansweredTimeout, false},
		"a replacement that was given up":  {move.Demote, nil, before, 0, false},
	} {
		var all expectations
		now := time.Unix(0, 0)
		all.add(move.Action{Verb: tc.verb, Pod: before}, tc.err, now)
		if _, waits := all.await(spread.Members{Detached: []*v1.Pod{tc.shown}}, now.Add(tc.after)); waits != tc.waits {
			t.Errorf("%s: waits is %t", name, waits)
		}
	}
}
