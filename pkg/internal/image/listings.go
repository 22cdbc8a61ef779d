package image

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// Listings tells which digests a cluster's nodes list with a tag, at a cost that does not grow with the nodes.
// It is safe for concurrent use.
type Listings struct {
	store cache.Store
	// changed holds the names of the nodes that are to be counted again. The store adds to it under its own lock.
	changedMu sync.Mutex
	changed   []string

	mu sync.Mutex
	// nodes holds what has been counted of each.
	nodes map[string][]v1.ContainerImage
	// counts holds the number of nodes with each copy, by the tail of its tag.
	counts map[string]map[heldCopy]int
}

// heldCopy is a tag and a digest of its repository, both in full, that a node lists for one image.
type heldCopy struct{ tag, digest string }

// NewListings follows an informer of nodes.
func NewListings(informer cache.SharedIndexInformer) (*Listings, error) {
	l := &Listings{store: informer.GetStore(), nodes: map[string][]v1.ContainerImage{}, counts: map[string]map[heldCopy]int{}}
	// The scheduler can hear of a node before any handler of ours does. An index hears first, even one that files nothing.
	indexErr := informer.AddIndexers(cache.Indexers{"listings": watch.IndexBy(func(node *v1.Node) (string, bool) {
		l.note(node)
		return "", false
	})})
	_, err := informer.AddEventHandler(watch.Everything(func(before, after *v1.Node) {
		l.note(cmp.Or(after, before)) // A new list drops nodes without a word to the indexes.
		l.mu.Lock()
		defer l.mu.Unlock()
		l.catchUp()
	}))
	return l, errors.Join(indexErr, err)
}

func (l *Listings) note(node *v1.Node) {
	l.changedMu.Lock()
	defer l.changedMu.Unlock()
	l.changed = append(l.changed, node.Name)
}

func (l *Listings) catchUp() {
	l.changedMu.Lock()
	changed := l.changed
	l.changed = nil
	l.changedMu.Unlock()
	for _, name := range changed {
		var images []v1.ContainerImage
		stored, _, _ := l.store.GetByKey(name) // A store in memory does not fail.
		if node, ok := stored.(*v1.Node); ok {
			images = node.Status.Images
		}
		if !SameListing(l.nodes[name], images) {
			l.count(images, 1)
			l.count(l.nodes[name], -1)
		}
		if l.nodes[name] = images; images == nil {
			delete(l.nodes, name)
		}
	}
}

// SameListing reports whether two of a node's lists of images have the same names.
func SameListing(a, b []v1.ContainerImage) bool {
	return slices.EqualFunc(a, b, func(a, b v1.ContainerImage) bool { return slices.Equal(a.Names, b.Names) })
}

func (l *Listings) count(images []v1.ContainerImage, change int) {
	for _, image := range images {
		for _, digest := range image.Names {
			repository, _, isDigest := strings.Cut(digest, "@")
			for _, tag := range image.Names {
				if rest, ok := strings.CutPrefix(tag, repository); isDigest && ok && strings.HasPrefix(rest, ":") {
					l.countCopy(heldCopy{tag, digest}, change)
				}
			}
		}
	}
}

func (l *Listings) countCopy(held heldCopy, change int) {
	key := tail(held.tag)
	if l.counts[key] == nil {
		l.counts[key] = map[heldCopy]int{}
	}
	if l.counts[key][held] += change; l.counts[key][held] == 0 {
		delete(l.counts[key], held)
	}
	if len(l.counts[key]) == 0 {
		delete(l.counts, key)
	}
}

// tail returns what every spelling of a tag ends in. Unlike its full name, that takes no parsing.
func tail(tag string) string {
	return strings.TrimSuffix(tag[strings.LastIndexByte(tag, '/')+1:], ":latest")
}

// others returns, in order, the references by digest that nodes list with the image's tag, other than the registry's.
func (l *Listings) others(image Image) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	var names, others []string
	for held := range l.counts[tail(image.Name)] {
		if strings.HasSuffix(held.digest, image.Digest) {
			continue
		}
		if names == nil {
			names = image.ListedAs()
		}
		if slices.Contains(names, held.tag) {
			others = append(others, held.digest)
		}
	}
	slices.Sort(others)
	return others
}
