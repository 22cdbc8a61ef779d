package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// raceLabel holds a race's name on its workloads and pods.
	raceLabel   = "bench"
	raceTimeout = 15 * time.Minute
)

// race is one contender at one task.
type race struct {
	*field
	*entrant
	task task
	name string
	// random gives every contender of a round the same numbers.
	random *rand.Rand
	// drawn counts the workloads, and claimed the claims that they have taken.
	drawn, claimed int
	tracker        *tracker
	// running is what must have stopped before the field is cleared.
	running sync.WaitGroup
	undo    []func(context.Context) error
	result  result
}

func (f *field) newRace(e *entrant, t task, round int) *race {
	f.races++
	return &race{
		field: f, entrant: e, task: t, name: fmt.Sprint("race-", f.races),
		random: rand.New(rand.NewPCG(*seed+uint64(round), uint64(crc32.ChecksumIEEE([]byte(t.id))))),
	}
}

// afterwards has something done once the race's workloads are gone.
func (r *race) afterwards(undo func(context.Context) error) {
	r.undo = append(r.undo, undo)
}

// measure runs the race, and leaves the field as it found it.
func (r *race) measure(ctx context.Context) (result, error) {
	if err := r.run(ctx); err != nil {
		return result{}, errors.Join(err, r.scheduler.Failed())
	}
	return r.result, r.clear(ctx)
}

func (r *race) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, raceTimeout)
	defer r.running.Wait()
	defer cancel()
	play, err := r.task.stage(ctx, r)
	if err != nil {
		return err
	}
	if r.tracker, err = track(ctx, r.Client, raceLabel+"="+r.name); err != nil {
		return err
	}
	heapBefore, heapErr := r.heapCounters(ctx)
	saveProfiles, profilesErr := r.startProfiles(ctx)
	before, err := r.whenQuiet(ctx)
	if err := errors.Join(heapErr, profilesErr, err); err != nil {
		return err
	}

	began := time.Now()
	asked, err := play(ctx)
	if err != nil {
		return err
	}
	after, err := r.whenQuiet(ctx)
	r.result.peakMiB = float64(r.memory.peak.Load()) / (1 << 20)
	profilesErr = saveProfiles()
	heapAfter, heapErr := r.heapCounters(ctx)

	n := float64(asked)
	r.result.cpuMillis, r.result.webhookMillis = 1000*(after.scheduler-before.scheduler)/n, 1000*(after.webhook-before.webhook)/n
	r.result.allocatedKiB, r.result.collections = (heapAfter.bytes-heapBefore.bytes)/(1<<10)/n, heapAfter.collections-heapBefore.collections
	bindings := r.tracker.bound()
	r.result.seconds = bindings[len(bindings)-1].bound.Sub(began).Seconds()
	r.result.podsPerSecond, r.result.p99Seconds = n/r.result.seconds, p99(bindings).Seconds()
	return errors.Join(err, profilesErr, heapErr)
}

func p99(bindings []binding) time.Duration {
	waits := make([]time.Duration, len(bindings))
	for i, b := range bindings {
		waits[i] = b.bound.Sub(b.created)
	}
	slices.Sort(waits)
	return waits[(99*len(waits)+99)/100-1]
}

// clear deletes one object at a time with many writers, since the API server takes a collection's objects in turn.
func (r *race) clear(ctx context.Context) error {
	ours := metav1.ListOptions{LabelSelector: raceLabel}
	sets, setsErr := r.Client.AppsV1().ReplicaSets(metav1.NamespaceAll).List(ctx, ours)
	pods, podsErr := r.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, ours)
	if err := errors.Join(setsErr, podsErr); err != nil {
		return err
	}
	errs := []error{
		inParallel(ctx, sets.Items, func(ctx context.Context, set appsv1.ReplicaSet) error {
			return r.Client.AppsV1().ReplicaSets(set.Namespace).Delete(ctx, set.Name, metav1.DeleteOptions{})
		}),
		inParallel(ctx, pods.Items, func(ctx context.Context, pod v1.Pod) error { return client.IgnoreNotFound(r.deletePod(ctx, &pod)) }),
	}
	for _, undo := range r.undo {
		errs = append(errs, undo(ctx))
	}
	return errors.Join(errs...)
}
