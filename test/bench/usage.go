package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	// A contender is quiet once it takes less than quietCPU, or two of Linux's ticks, in a whole quietWindow.
	quietWindow = 400 * time.Millisecond
	quietCPU    = 0.015
)

// usage is the seconds of CPU that a contender has taken so far.
type usage struct{ scheduler, webhook float64 }

func cpuSeconds(p *testbed.Process) (float64, error) {
	if p == nil {
		return 0, nil
	}
	proc, err := procfs.NewProc(p.Pid())
	if err != nil {
		return 0, errors.Join(p.Failed(), err)
	}
	stat, err := proc.Stat()
	return stat.CPUTime(), err
}

// whenQuiet waits until a contender has done what it had left to do, such as to write events.
func (e *entrant) whenQuiet(ctx context.Context) (now usage, _ error) {
	err := wait.PollUntilContextTimeout(ctx, quietWindow, testbed.Timeout, true, func(context.Context) (bool, error) {
		scheduler, schedulerErr := cpuSeconds(e.scheduler)
		webhook, webhookErr := cpuSeconds(e.webhook)
		last := now
		now = usage{scheduler, webhook}
		return scheduler-last.scheduler < quietCPU && webhook-last.webhook < quietCPU, errors.Join(schedulerErr, webhookErr)
	})
	if err != nil {
		return now, fmt.Errorf("waiting for quiet: %w", err)
	}
	return now, nil
}

// memoryWatch samples a process's anonymous memory, of which Linux keeps no peak.
type memoryWatch struct {
	peak atomic.Uint64
	stop context.CancelFunc
}

func watchMemory(p *testbed.Process) (*memoryWatch, error) {
	proc, err := procfs.NewProc(p.Pid())
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &memoryWatch{stop: stop}
	go wait.UntilWithContext(ctx, func(context.Context) {
		if status, err := proc.NewStatus(); err == nil {
			w.peak.Store(max(w.peak.Load(), status.RssAnon))
		}
	}, 50*time.Millisecond)
	return w, nil
}

// heapCounters is what a process has allocated and how often it has collected. A collection is dear, and a short race has few.
type heapCounters struct{ bytes, collections float64 }

func (r *race) heapCounters(ctx context.Context) (heapCounters, error) {
	page, err := r.Get(ctx, r.scheduler, "/metrics")
	return heapCounters{testbed.Sum(page, "go_memstats_alloc_bytes_total"), testbed.Sum(page, "go_gc_duration_seconds_count")}, err
}
