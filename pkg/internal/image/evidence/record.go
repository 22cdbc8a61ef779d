package evidence

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

const (
	// A failure closes a platform for minClosed, since a tag may be mended unseen, and twice as long after each further try.
	minClosed = 10 * time.Minute
	maxClosed = 24 * time.Hour
	// maxEntries is the schema's limit on each list, and maxWorkloads keeps Jobs of ever new names from causing a write each.
	maxEntries   = 32
	maxWorkloads = 8
	maxCount     = 1000
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns the name of an image's ImageEvidence.
func Name(image string) string {
	base := notInName.ReplaceAllString(strings.ToLower(path.Base(image)), "-")
	return strings.TrimLeft(fmt.Sprintf("%.40s-%.6x", base, sha256.Sum256([]byte(image))), "-")
}

// record has the rules by which sightings change an ImageEvidence.
type record struct{ *v1alpha1.ImageEvidence }

// outdated reports whether a container that began at a time has what the tag named before it moved.
func (r record) outdated(digest string, began time.Time) bool {
	return slices.Contains(r.FormerDigests, digest) && !began.After(r.ChangedAt.Time)
}

// addRun notes a container that runs a program.
func (r record) addRun(run v1alpha1.ImageSighting, p program, workload string) {
	if r.outdated(run.Digest, run.Time.Time) {
		return
	}
	samePlatform := func(other v1alpha1.ImageRun) bool { return other.Platform == run.Platform }
	// CRI-O may report each platform's own manifest, so only digests of one platform can be compared.
	if i := slices.IndexFunc(r.Runs, samePlatform); i >= 0 && differ(r.Runs[i].Digest, run.Digest) {
		if run.Time.Before(&r.Runs[i].Time) {
			return
		}
		if !slices.Contains(r.FormerDigests, run.Digest) {
			r.moved(run)
		}
	}
	r.Failures = slices.DeleteFunc(r.Failures, func(f v1alpha1.ImageFailure) bool {
		return f.Platform == run.Platform && covers(&f, p) && (run.Time.After(f.Time.Time) || (f.Digest != "" && f.Digest == run.Digest))
	})
	if !slices.ContainsFunc(r.Runs, samePlatform) {
		r.Runs = latest(append(r.Runs, v1alpha1.ImageRun{ImageSighting: run}))
	}
	if kept := &r.Runs[slices.IndexFunc(r.Runs, samePlatform)]; workload != "" && len(kept.Workloads) < maxWorkloads && !slices.Contains(kept.Workloads, workload) {
		kept.Workloads = append(kept.Workloads, workload)
	}
}

// moved drops what was known of the tag's earlier content.
func (r record) moved(run v1alpha1.ImageSighting) {
	for _, old := range r.Runs {
		if differ(old.Digest, run.Digest) && !slices.Contains(r.FormerDigests, old.Digest) {
			r.FormerDigests = latest(append(r.FormerDigests, old.Digest))
		}
	}
	r.ChangedAt = run.Time
	r.Runs = slices.DeleteFunc(r.Runs, func(old v1alpha1.ImageRun) bool { return old.Digest != run.Digest })
	r.Failures = slices.DeleteFunc(r.Failures, func(f v1alpha1.ImageFailure) bool { return f.Digest != run.Digest && !f.Time.After(run.Time.Time) })
}

// addFailure notes, at the failure's time, that a pod which was created earlier fails. The platform stays closed while one does.
func (r record) addFailure(failure v1alpha1.ImageFailure, created time.Time) {
	if r.outdated(failure.Digest, created) {
		return
	}
	now := failure.Time.Time
	i := slices.IndexFunc(r.Failures, func(f v1alpha1.ImageFailure) bool {
		return f.Platform == failure.Platform && f.Command == failure.Command && f.RuntimeClass == failure.RuntimeClass
	})
	if i < 0 {
		failure.Count, failure.Expires = 1, metav1.NewTime(now.Add(minClosed))
		r.Failures = latest(append(r.Failures, failure))
		return
	}
	old := &r.Failures[i]
	if created.After(old.Time.Time) {
		if failure.Count, failure.Expires = old.Count, old.Expires; !now.Before(old.Expires.Time) {
			failure.Count = min(old.Count+1, maxCount)
			failure.Expires = metav1.NewTime(now.Add(min(minClosed<<min(max(old.Count, 0), 8), maxClosed)))
		}
		*old = failure
	}
	if old.Expires.Sub(now) < minClosed/2 {
		old.Expires = metav1.NewTime(now.Add(minClosed))
	}
}

// covers reports whether a failure is one that a program would have too.
func covers(f *v1alpha1.ImageFailure, p program) bool {
	return f.Reason == v1alpha1.NoMatchingManifest || p == program{f.Command, f.RuntimeClass}
}

func differ(a, b string) bool {
	return a != "" && b != "" && a != b
}

func latest[T any](entries []T) []T {
	return entries[max(len(entries)-maxEntries, 0):]
}
