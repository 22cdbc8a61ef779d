package evidence

import (
	"regexp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// scheduledJob is the name that a CronJob gives its Jobs: its own, and the time in minutes.
var scheduledJob = regexp.MustCompile(`^(.+)-\d{8}$`)

// lineageOf names what a pod shares with those of its workload's other revisions. It is empty for a pod with no controller.
func lineageOf(pod *v1.Pod) string {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return ""
	}
	kind, name := workload.OwnerOf(pod, ref)
	if kind == workload.Job && scheduledJob.MatchString(name) {
		kind, name = workload.CronJob, scheduledJob.ReplaceAllString(name, "$1")
	}
	return kind + "/" + name
}

// revision is the last images of a workload to have run, and where.
type revision struct {
	images    string
	at        time.Time
	platforms []string
}

// with returns the later of the two, or both in one if they have the same images.
func (r revision) with(other revision) revision {
	if other.at.After(r.at) || r.images == "" {
		r, other = other, r
	}
	for _, p := range other.platforms {
		if other.images == r.images && !slices.Contains(r.platforms, p) {
			r.platforms = append(slices.Clip(r.platforms), p)
		}
	}
	return r
}

func (l *Ledger) addHistory(pod *v1.Pod) {
	name, p := lineageOf(pod), l.nativeTo(pod)
	if name == "" || p == "" {
		return
	}
	seen := revision{at: pod.CreationTimestamp.Time, platforms: []string{p}}
	for i := range pod.Spec.Containers {
		seen.images += pod.Spec.Containers[i].Image
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := cache.NewObjectName(pod.Namespace, name)
	last, _ := l.history.Get(key)
	l.history.Add(key, last.with(seen))
}

// RanBefore returns the platforms on which the last revision of a pod's workload ran, whatever its images.
func (l *Ledger) RanBefore(pod *v1.Pod) []string {
	name := lineageOf(pod)
	last, _ := l.history.Get(cache.NewObjectName(pod.Namespace, name))
	if last.images != "" || name == "" {
		return last.platforms
	}
	stored, _ := l.stored.ByIndex(cache.NamespaceIndex, pod.Namespace)
	for _, r := range watch.Typed[*v1alpha1.ImageEvidence](stored) {
		for _, run := range r.Runs {
			if slices.Contains(run.Workloads, name) {
				last = last.with(revision{r.Image, run.Time.Time, []string{run.Platform}})
			}
		}
	}
	return last.platforms
}
