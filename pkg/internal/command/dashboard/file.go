package dashboard

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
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
	// The first report has only started the look-ups.
	if pending, ended := d.Registry.Background.Progress(); pending+ended > 0 {
		r.close()
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
			pending, _ := d.Registry.Background.Progress()
			return pending == 0, nil
		})
		if r, err = d.report(ctx); err != nil {
			return nil, err
		}
	}
	defer r.close()

	p, packed := &page{report: r, Overview: true}, sets.New[workloadName]()
	for _, name := range r.byInterest() {
		switch {
		case packed.Has(name):
		case len(packed) == maxPacked:
			p.PackedOnly = maxPacked
		default:
			packed.Insert(name)
			p.Workloads = append(p.Workloads, r.workload(ctx, name))
		}
	}
	return p.html(func(w workloadName) string {
		if !packed.Has(w) {
			return ""
		}
		return "#" + w.Path()
	})
}

// byInterest names the workloads that are not on target, and then all by their size. A name may come twice.
func (r *report) byInterest() []workloadName {
	var names []workloadName
	for _, split := range r.Status.OffTarget().Splits {
		names = append(names, workloadName{split.Namespace, split.Workload})
	}
	for _, w := range r.Savings.Workloads {
		names = append(names, workloadName{w.Namespace, w.Workload})
	}
	return names
}
