package dashboard

import (
	"bytes"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
)

// maxPacked is how many workloads have their page in a file. Each page judges every node.
const maxPacked = 50

// File returns the overview and the pages of the first workloads as one document that needs nothing else.
// It waits for registries up to the timeout, and then says how many images are unknown for that.
func (d *Dashboard) File(ctx context.Context, timeout time.Duration) ([]byte, error) {
	r, err := d.report(ctx)
	if err != nil {
		return nil, err
	}
	// The first report only starts the look-ups. Pages need those of pods that count for neither status nor savings too.
	for _, name := range r.packed() {
		if !r.OnHub() {
			r.sim.CheckAll(ctx, r.podsByWorkload()[name], func(int, int) {})
		} else if s := r.subject(name); s != nil {
			_, _ = r.hub.LookUp(ctx, r.Config, r.Registry, []*fleet.Subject{s}, func(int, int) {}) // The page shows the error.
		}
	}
	if pending, ended := d.progress(); pending+ended > 0 {
		r.close()
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
			pending, _ := d.progress()
			return pending == 0, nil
		})
		if r, err = d.report(ctx); err != nil {
			return nil, err
		}
	}
	defer r.close()

	p, packed := &page{report: r, Overview: true}, r.packed()
	if len(packed) == maxPacked {
		p.PackedOnly = maxPacked
	}
	for _, name := range packed {
		p.Workloads = append(p.Workloads, r.workload(ctx, name))
	}
	var file bytes.Buffer
	err = p.draw(&file, func(w workloadName) string {
		if !slices.Contains(packed, w) {
			return ""
		}
		return "#" + w.Path()
	})
	return file.Bytes(), err
}

// packed names the workloads that get a page: those that are not on target, and then the largest.
func (r *report) packed() []workloadName {
	var names []workloadName
	add := func(name workloadName) {
		if len(names) < maxPacked && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, split := range r.Status.OffTarget().Splits {
		add(workloadName{split.Namespace, split.Workload})
	}
	for _, w := range r.Savings.Workloads {
		add(workloadName{w.Namespace, w.Workload})
	}
	return names
}
