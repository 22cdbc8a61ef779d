package image

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

const (
	// maxCopies is how many of the digests that nodes list with one tag are looked up.
	maxCopies = 16
	// Registries drop old digests, and the client's own back-off is too short to spare pods the wait for those.
	// So one that could not be read is left alone for as long as a tag's answer lasts.
	unreadFor  = time.Minute
	unreadKept = 10_000
)

// copies reads the earlier images that nodes hold under a tag. Without listings it knows of no node.
type copies struct {
	listings *Listings
	unread   *cache.LRUExpireCache
}

// listed returns the references by digest to read before the image's nodes can be judged.
func (c copies) listed(image Image) []string {
	if c.listings == nil || image.Source != FromRegistry || !image.usesNodesCopy() {
		return nil
	}
	others := c.listings.others(image)
	return others[:min(len(others), maxCopies)]
}

// listMore reports whether a node has come to list a digest since the images were looked up.
func (c copies) listMore(images Images) bool {
	return slices.ContainsFunc(images, func(image Image) bool {
		return slices.ContainsFunc(c.listed(image), func(name string) bool { return !slices.Contains(image.listed, name) })
	})
}

// peekCopies adds to an image the versions that need no waiting, and returns the requests for the rest.
func (c *Checker) peekCopies(pod *v1.Pod, image *Image) []registry.Request {
	var due []registry.Request
	image.listed = c.copies.listed(*image)
	for _, name := range image.listed {
		if slices.ContainsFunc(image.versions, func(v registry.Version) bool { return strings.HasSuffix(name, v.Digest) }) {
			continue
		}
		req := requestFor(pod, Image{Name: name})
		if answer, ok := c.registry.Peek(req); ok {
			image.addVersion(answer)
		} else if _, unread := c.copies.unread.Get(fmt.Sprint(req)); !unread && (!image.stale || image.missing) { // No pod waits twice for a registry that is down.
			due = append(due, req)
		}
	}
	return due
}

// readCopies is peekCopies, but looks the rest up side by side, for at most lookupTimeout.
func (c *Checker) readCopies(ctx context.Context, pod *v1.Pod, image *Image) {
	due := c.peekCopies(pod, image)
	if len(due) == 0 {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, c.Args.LookupTimeout.Duration)
	defer cancel()
	answers := make([]registry.Answer, len(due))
	var lookups sync.WaitGroup
	for i, req := range due {
		lookups.Go(func() {
			if answers[i] = c.registry.Lookup(bounded, req); answers[i].Failure != "" && ctx.Err() == nil {
				c.copies.unread.Add(fmt.Sprint(req), struct{}{}, unreadFor)
			}
		})
	}
	lookups.Wait()
	for _, answer := range answers {
		image.addVersion(answer)
	}
}

func (i *Image) addVersion(answer registry.Answer) {
	if answer.Failure == "" {
		i.versions = append(slices.Clip(i.versions), registry.Version{Digest: answer.Digest, Image: answer.Image})
	}
}
