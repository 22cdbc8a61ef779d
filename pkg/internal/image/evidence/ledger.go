// Package evidence learns from kubelets on which platforms an image runs, where a registry cannot be read or is wrong.
//
// status.go reads a container's status, record.go turns that into an ImageEvidence, and finding.go says what one means
// for a pod: those three are pure. A Ledger holds the records of one cluster, and observe.go feeds it from pods.
package evidence

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Key names an image as the pods of a namespace spell it.
type Key struct{ Namespace, Image string }

func (k Key) String() string { return k.Namespace + "/" + k.Image }

// KeyOf returns a record's key.
func KeyOf(r *v1alpha1.ImageEvidence) Key { return Key{r.Namespace, r.Image} }

// Cluster is where a ledger looks for pods and nodes. The zero value has none, and leaves it only the stored records.
type Cluster struct {
	// Pods returns those of a namespace, or with no namespace all.
	Pods func(namespace string) []*v1.Pod
	// Node returns nil if there is none of the name.
	Node func(name string) *v1.Node
	// Later has a pod observed again in a moment, since no event tells that a container has become Steady.
	Later func(*v1.Pod)
}

// Ledger is what is known of one cluster: the stored records, and what its pods have shown since.
// It is safe for concurrent use. A record that it hands out never changes.
type Ledger struct {
	cluster   Cluster
	clock     clock.PassiveClock
	listeners []func(key Key, learnt bool)
	stored    cache.Indexer

	mu sync.Mutex
	// own holds the records that this process has made or changed. They hide the stored ones.
	own map[Key]*v1alpha1.ImageEvidence
	// leading is true if this process is the one that stores records.
	leading bool
	// history and suspects are kept in memory only.
	history  *lru.Cache[cache.ObjectName, revision]
	suspects *lru.Cache[suspectKey, []suspicion]
}

// remembered is for how many workloads a history is kept, and for how many controllers a suspicion.
const remembered = 10_000

// NewLedger returns a ledger with no stored records.
func NewLedger(cluster Cluster, clock clock.PassiveClock) *Ledger {
	return &Ledger{
		cluster: cluster, clock: clock, stored: cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers()),
		own:     map[Key]*v1alpha1.ImageEvidence{},
		history: lru.New[cache.ObjectName, revision](remembered), suspects: lru.New[suspectKey, []suspicion](remembered),
	}
}

const imageIndex = "image"

func indexers() cache.Indexers {
	return cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		imageIndex: watch.IndexBy(func(r *v1alpha1.ImageEvidence) (string, bool) {
			return KeyOf(r).String(), r.Name == Name(r.Image)
		}),
	}
}

// Watch makes an informer the source of stored records. It must be called before the ledger is used.
func (l *Ledger) Watch(informer cache.SharedIndexInformer) error {
	l.stored = informer.GetIndexer()
	if err := informer.AddIndexers(indexers()); err != nil {
		return err
	}
	return watch.Changes(informer, l.storedChanged)
}

// Put adds a stored record to a ledger that watches none.
func (l *Ledger) Put(r *v1alpha1.ImageEvidence) {
	_ = l.stored.Add(r) // Its key and its indexes cannot fail.
	l.storedChanged(nil, r)
}

// Delete undoes Put.
func (l *Ledger) Delete(r *v1alpha1.ImageEvidence) {
	_ = l.stored.Delete(r)
	l.storedChanged(r, nil)
}

// storedChanged lets the leader's record prevail on the others, and a deletion on all.
func (l *Ledger) storedChanged(before, after *v1alpha1.ImageEvidence) {
	r := cmp.Or(after, before)
	l.mu.Lock()
	own := l.own[KeyOf(r)]
	echo := l.leading && own != nil && after != nil
	if !echo {
		delete(l.own, KeyOf(r))
	}
	l.mu.Unlock()
	if !echo {
		l.announce(KeyOf(r), !sameFacts(before, after) || (own != nil && !sameFacts(own, after)))
	}
}

// OnChange asks for a call whenever an image's record has changed. It must be called before the ledger is used.
func (l *Ledger) OnChange(listener func(Key)) {
	l.listeners = append(l.listeners, func(key Key, _ bool) { listener(key) })
}

// OnLearnt is OnChange for only those changes that can bear on where an image may go.
func (l *Ledger) OnLearnt(listener func(Key)) {
	l.listeners = append(l.listeners, func(key Key, learnt bool) {
		if learnt {
			listener(key)
		}
	})
}

func (l *Ledger) announce(key Key, learnt bool) {
	for _, listener := range l.listeners {
		listener(key, learnt)
	}
}

// sameFacts takes a missing record for an empty one, and passes over when the image was last used.
func sameFacts(a, b *v1alpha1.ImageEvidence) bool {
	facts := func(r *v1alpha1.ImageEvidence) v1alpha1.ImageEvidence {
		r = cmp.Or(r, &v1alpha1.ImageEvidence{})
		return v1alpha1.ImageEvidence{Runs: r.Runs, Failures: r.Failures, FormerDigests: r.FormerDigests, ChangedAt: r.ChangedAt}
	}
	return equality.Semantic.DeepEqual(facts(a), facts(b))
}

// Lead says that this process stores the records from now on.
func (l *Ledger) Lead() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leading = true
}

// Stored returns an image's record as the cluster has it, or nil.
func (l *Ledger) Stored(key Key) *v1alpha1.ImageEvidence {
	found, _ := l.stored.ByIndex(imageIndex, key.String()) // It fails only if there is no such index.
	if len(found) == 0 {
		return nil
	}
	r, _ := found[0].(*v1alpha1.ImageEvidence)
	return r
}

// Record returns an image's record with all that is known, or nil.
func (l *Ledger) Record(key Key) *v1alpha1.ImageEvidence {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record(key)
}

func (l *Ledger) record(key Key) *v1alpha1.ImageEvidence {
	if r := l.own[key]; r != nil {
		return r
	}
	return l.Stored(key)
}

// retention is how long a record is kept after a pod last had its image.
const retention = 14 * 24 * time.Hour

// Sweep forgets the images that have long been out of use, and returns those of them that have a stored record.
func (l *Ledger) Sweep() (stored []Key) {
	l.mu.Lock()
	records := slices.AppendSeq(watch.Typed[*v1alpha1.ImageEvidence](l.stored.List()), maps.Values(l.own))
	l.mu.Unlock()
	for _, r := range records {
		key := KeyOf(r)
		switch r = l.Record(key); {
		case r == nil || l.now().Sub(r.LastUsed.Time) < retention:
		case slices.ContainsFunc(l.cluster.Pods(key.Namespace), func(pod *v1.Pod) bool { return workload.Uses(pod, key.Image) }):
			l.edit(key, false, func(record) {})
		default:
			if l.Forget(key); l.Stored(key) != nil && !slices.Contains(stored, key) {
				stored = append(stored, key)
			}
		}
	}
	return stored
}

// Forget drops what this process has of an image.
func (l *Ledger) Forget(key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.own, key)
}

// Tie notes which digest the registry named for an image when it failed on a platform, so that the failure ends when that changes.
func (l *Ledger) Tie(key Key, platform, digest string) {
	l.edit(key, false, func(r record) {
		for i := range r.Failures {
			if f := &r.Failures[i]; f.Platform == platform && f.RegistryDigest == "" {
				f.RegistryDigest = digest
			}
		}
	})
}

// edit changes a copy of an image's record, which it makes first if asked to, and notes that the image is in use.
func (l *Ledger) edit(key Key, create bool, change func(record)) {
	l.mu.Lock()
	before := l.record(key)
	after := before.DeepCopy()
	if before == nil && create {
		after = &v1alpha1.ImageEvidence{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: Name(key.Image)}, Image: key.Image}
	}
	if after != nil {
		change(record{after})
		if now := l.now(); now.Sub(after.LastUsed.Time) > 24*time.Hour {
			after.LastUsed = metav1.NewTime(now)
		}
	}
	changed := after != nil && !equality.Semantic.DeepEqual(before, after)
	if changed {
		l.own[key] = after
	}
	l.mu.Unlock()
	if changed {
		l.announce(key, !sameFacts(before, after))
	}
}

// now is as exact as the API's times are.
func (l *Ledger) now() time.Time {
	return l.clock.Now().Truncate(time.Second)
}

// Of returns what is known of one of a pod's images. The digest is the registry's for it now, or empty.
func (l *Ledger) Of(pod *v1.Pod, image, digest string) Findings {
	var all Findings
	if r := l.Record(Key{pod.Namespace, image}); r != nil {
		all = record{r}.findings(pod, digest, l.now())
	}
	for _, s := range l.suspicions(pod, image) {
		all = all.with(s.Finding)
	}
	return all
}
