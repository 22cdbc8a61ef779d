package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
)

// Standing is what evidence makes of one platform for one pod's image.
type Standing string

// The standings. Their values appear in JSON output.
const (
	// Closed refuses the platform.
	Closed Standing = "Closed"
	// Doubted is a failure that has expired, or was another program's. The platform comes last, and gets one pod first.
	Doubted Standing = "Doubted"
	// Suspected is a pod of the same controller that exited at once, for a cause that could not be read. It counts as Doubted does.
	Suspected Standing = "Suspected"
	// Runs is a platform on which the image has run.
	Runs Standing = "Runs"
)

// Finding is the standing of one platform, and the pod that showed it. Its JSON form is a public interface.
type Finding struct {
	Platform string                      `json:"platform"`
	Standing Standing                    `json:"standing"`
	Reason   v1alpha1.ImageFailureReason `json:"reason,omitempty"`
	Pod      string                      `json:"pod"`
	Node     string                      `json:"node"`
	Digest   string                      `json:"digest,omitempty"`

	// Mendable is true for a closed platform if the tag may have been mended unseen, and Due once no new pod has failed there for retryAfter.
	Mendable, Due bool `json:"-"`
}

// retryAfter is how long a pod that has no other platform is kept from one that is closed.
const retryAfter = time.Minute

var failures = map[v1alpha1.ImageFailureReason]string{
	v1alpha1.NoMatchingManifest: "found no manifest for it",
	v1alpha1.ExecFormatError:    "got an exec format error",
	v1alpha1.ExitsAtOnce:        "kept exiting at once",
}

// Witness says what happened, and to which pod.
func (f Finding) Witness() string {
	return fmt.Sprintf("pod %.253s on node %.253s %s", f.Pod, f.Node, cmp.Or(failures[f.Reason], "ran it"))
}

func (f Finding) String() string {
	verb := map[Standing]string{Closed: "fails", Doubted: "has failed", Suspected: "may fail", Runs: "runs"}[f.Standing]
	return fmt.Sprintf("%s on %.100s (%s)", verb, f.Platform, f.Witness())
}

// Findings holds at most one finding for each platform.
type Findings []Finding

// On returns the finding for a platform, which is zero if there is none.
func (all Findings) On(platform string) Finding {
	if i := slices.IndexFunc(all, func(f Finding) bool { return f.Platform == platform }); i >= 0 {
		return all[i]
	}
	return Finding{}
}

// Has reports whether some platform has the standing.
func (all Findings) Has(standing Standing) bool {
	return slices.ContainsFunc(all, func(f Finding) bool { return f.Standing == standing })
}

// with adds a finding, unless its platform has one.
func (all Findings) with(f Finding) Findings {
	if all.On(f.Platform).Standing != "" {
		return all
	}
	return append(all, f)
}

// findings reads a record for a pod. The digest is the registry's for the image now, or empty.
func (r record) findings(pod *v1.Pod, digest string, now time.Time) Findings {
	var closed, lapsed, others, runs Findings
	for i := range r.Failures {
		f := &r.Failures[i]
		finding := Finding{Platform: f.Platform, Standing: Doubted, Reason: f.Reason, Pod: f.Pod, Node: f.Node, Digest: f.Digest}
		certain := f.Reason != v1alpha1.ExitsAtOnce && (strings.Contains(r.Image, "@") || (digest != "" && digest == f.Digest))
		switch {
		case digest != "" && f.Digest+f.RegistryDigest != "" && digest != f.Digest && digest != f.RegistryDigest: // The tag has moved.
		case !r.wouldFail(pod, f):
			others = append(others, finding)
		case now.Before(f.Expires.Time) || certain:
			finding.Standing, finding.Mendable, finding.Due = Closed, !certain, now.Sub(f.Time.Time) >= retryAfter
			closed = append(closed, finding)
		default:
			lapsed = append(lapsed, finding)
		}
	}
	for _, run := range r.Runs {
		if !differ(run.Digest, digest) {
			runs = append(runs, Finding{Platform: run.Platform, Standing: Runs, Pod: run.Pod, Node: run.Node, Digest: run.Digest})
		}
	}
	var all Findings
	for _, finding := range slices.Concat(closed, lapsed, runs, others) {
		all = all.with(finding)
	}
	return all
}

func (r record) wouldFail(pod *v1.Pod, f *v1alpha1.ImageFailure) bool {
	runsIt := func(c v1.Container) bool { return c.Image == r.Image && covers(f, programOf(pod, &c)) }
	return f.Reason == v1alpha1.NoMatchingManifest ||
		(!shim.Annotated(pod.Annotations) && (slices.ContainsFunc(pod.Spec.Containers, runsIt) || slices.ContainsFunc(pod.Spec.InitContainers, runsIt)))
}
