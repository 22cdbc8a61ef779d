package autoscale

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// The limits on placeholders, which cost money. A group that lacks more is repaired in several rounds.
const (
	MaxPerGroup = 50
	MaxInAll    = 500
)

// priorityClass is the chart's. A cluster's default may be so low that an autoscaler adds no node for it.
const priorityClass = "berth"

// An autoscaler heeds only a pod that a scheduler has refused.
const unschedulablePatch = `{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
	"message": "a placeholder asks a node autoscaler for room, and never runs"}]}}`

// Placeholders keeps the pods that ask for room. It is safe for concurrent use, with one caller at a time for each group.
type Placeholders struct {
	client    kubernetes.Interface
	quotas    corelisters.ResourceQuotaLister
	namespace string

	mu sync.Mutex
	// existing holds the cached pods and granted how many are allowed, both by their group's digest.
	existing map[string]map[string]*v1.Pod
	granted  map[string]allowance
}

type allowance struct {
	key     spread.GroupKey
	pods    int
	charges charges
}

// NewPlaceholders returns a keeper of those in Berth's own namespace.
func NewPlaceholders(client kubernetes.Interface, quotas corelisters.ResourceQuotaLister, namespace string) *Placeholders {
	return &Placeholders{client: client, quotas: quotas, namespace: namespace, existing: map[string]map[string]*v1.Pod{}, granted: map[string]allowance{}}
}

// PodChanged returns the group that must be looked at again, if there is one. Either state may be nil.
func (p *Placeholders) PodChanged(before, after *v1.Pod) (key spread.GroupKey, concerned bool) {
	ours := func(pod *v1.Pod) bool { return pod != nil && pod.Namespace == p.namespace && home.IsPlaceholder(pod) }
	if !ours(before) && !ours(after) {
		return key, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var digest string
	if ours(before) {
		metrics.Placeholders.Dec()
		digest = before.Labels[apis.Placeholder]
		if delete(p.existing[digest], before.Name); len(p.existing[digest]) == 0 {
			delete(p.existing, digest)
		}
	}
	if ours(after) {
		metrics.Placeholders.Inc()
		if digest = after.Labels[apis.Placeholder]; p.existing[digest] == nil {
			p.existing[digest] = map[string]*v1.Pod{}
		}
		p.existing[digest][after.Name] = after
	}
	granted, concerned := p.granted[digest]
	return granted.key, concerned
}

// Since returns when the oldest of a group's was made, or zero if it has none.
func (p *Placeholders) Since(key spread.GroupKey) (oldest time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.existing) == 0 {
		return oldest
	}
	for _, pod := range p.existing[key.Digest()] {
		if oldest.IsZero() || pod.CreationTimestamp.Time.Before(oldest) {
			oldest = pod.CreationTimestamp.Time
		}
	}
	return oldest
}

// Sync makes a group's placeholders those for the rooms, as far as the limits allow. The owner, which may be nil, takes them
// with it when it is deleted. With no rooms only the group's key is used.
func (p *Placeholders) Sync(ctx context.Context, group *spread.Group, rooms []Room, owner *metav1.OwnerReference) error {
	existing, allowed, refusal := p.grant(group.Key, rooms)
	wanted, serial := map[string]*v1.Pod{}, map[string]int{}
	for _, room := range rooms[:allowed] {
		pod := placeholderFor(group, room)
		serial[pod.Name]++
		pod.Name = fmt.Sprintf("%s-%d", pod.Name, serial[pod.Name])
		if wanted[pod.Name] = pod; owner != nil {
			pod.OwnerReferences = []metav1.OwnerReference{*owner}
		}
	}
	for name, pod := range existing {
		if wanted[name] == nil {
			if err := remove(ctx, p.client, pod); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := p.ensure(ctx, wanted[name], existing[name]); err != nil {
			return err
		}
	}
	return refusal
}

// grant returns a group's placeholders, and how many it may have. The error says why it may have none.
func (p *Placeholders) grant(key spread.GroupKey, rooms []Room) (map[string]*v1.Pod, int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(rooms)+len(p.existing)+len(p.granted) == 0 {
		return nil, 0, nil
	}
	digest, left := key.Digest(), MaxInAll
	delete(p.granted, digest)
	for _, other := range p.granted {
		left -= other.pods
	}
	for other, pods := range p.existing {
		if other != digest {
			left -= max(len(pods)-p.granted[other].pods, 0)
		}
	}
	existing := maps.Clone(p.existing[digest])
	if left <= 0 && len(rooms) > 0 {
		return existing, 0, fmt.Errorf("other groups have all the %d that are allowed", MaxInAll)
	}
	allowed, charged, refusal := p.withinQuota(key.Namespace, rooms[:max(min(len(rooms), MaxPerGroup, left), 0)])
	if allowed == 0 {
		return existing, 0, refusal
	}
	p.granted[digest] = allowance{key, allowed, charged}
	return existing, allowed, nil
}

// ensure creates a placeholder unless it is cached, and marks it as refused.
func (p *Placeholders) ensure(ctx context.Context, wanted, cached *v1.Pod) error {
	pods := p.client.CoreV1().Pods(p.namespace)
	if cached == nil {
		classed := *wanted
		classed.Spec.PriorityClassName = priorityClass
		_, err := pods.Create(ctx, &classed, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) { // The chart may have been told to use another class.
			_, err = pods.Create(ctx, wanted, metav1.CreateOptions{})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else if _, scheduled := podutil.GetPodCondition(&cached.Status, v1.PodScheduled); scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable {
		return nil
	}
	_, err := pods.Patch(ctx, wanted.Name, types.StrategicMergePatchType, []byte(unschedulablePatch), metav1.PatchOptions{}, "status")
	return err
}

// Sweep deletes the placeholders that no group wants, such as an earlier leader's for a workload that is gone.
// Every group must have had the time to claim its own.
func (p *Placeholders) Sweep(ctx context.Context) error {
	var strays []*v1.Pod
	p.mu.Lock()
	for digest, pods := range p.existing {
		if p.granted[digest].pods == 0 {
			strays = slices.AppendSeq(strays, maps.Values(pods))
		}
	}
	p.mu.Unlock()
	var errs []error
	for _, pod := range strays {
		if err := remove(ctx, p.client, pod); !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
