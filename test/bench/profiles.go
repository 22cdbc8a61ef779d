package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// startProfiles starts to profile the scheduler if that is wanted, and returns the function that stops and saves.
// A heap profile counts allocations from the process's start, so the race's own are its difference from the base.
func (r *race) startProfiles(ctx context.Context) (func() error, error) {
	if *profiles == "" || r.task.id == warmUp.id {
		return func() error { return nil }, nil
	}
	base, baseErr := r.Get(ctx, r.scheduler, "/debug/pprof/heap?gc=1")
	stopCPU, err := r.ProfileCPU(ctx, r.scheduler)
	return func() error {
		cpu, cpuErr := stopCPU()
		heap, heapErr := r.Get(ctx, r.scheduler, "/debug/pprof/heap?gc=1")
		allocs, allocsErr := r.Get(ctx, r.scheduler, "/debug/pprof/allocs")
		errs := []error{cpuErr, heapErr, allocsErr}
		for kind, data := range map[string][]byte{"cpu": cpu, "heap": heap, "allocs": allocs, "allocs-base": base} {
			name := fmt.Sprintf("%s-%s-%d.%s", r.contender, strings.ReplaceAll(r.task.id, "/", "-"), r.size, kind)
			errs = append(errs, os.WriteFile(filepath.Join(*profiles, name), data, 0o600))
		}
		return errors.Join(errs...)
	}, errors.Join(baseErr, err, os.MkdirAll(*profiles, 0o700))
}
