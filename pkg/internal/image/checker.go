// Package image says which nodes can run a pod's images. The scheduler, the webhook and the command
// line all ask here.
package image

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
)

// Checker finds the platforms of pods' images, from the configuration and from registries.
type Checker struct {
	Args *config.ImagePlatformArgs

	registry  *registry.Client
	nodes     func() []platform.Node
	overrides []override
	assumed   platform.Image
	copies    copies
	preferred platform.Preferences
}

// NewChecker returns a checker for validated arguments.
func NewChecker(args *config.ImagePlatformArgs, opts registry.Options) (*Checker, error) {
	client, err := registry.New(args, opts)
	if err != nil {
		return nil, err
	}
	c := &Checker{Args: args, registry: client, nodes: opts.Nodes}
	c.copies.unread = cache.NewLRUExpireCacheWithClock(unreadKept, cmp.Or[clock.Clock](opts.Clock, clock.RealClock{}))
	if c.nodes == nil {
		c.nodes = func() []platform.Node { return nil }
	}
	if c.assumed, err = imageOf(args.AssumePlatforms); err != nil {
		return nil, err
	}
	if c.preferred, err = preferencesOf(args); err != nil {
		return nil, err
	}
	for _, o := range args.Overrides {
		image, err := imageOf(o.Platforms)
		if err != nil {
			return nil, err
		}
		c.overrides = append(c.overrides, override{pattern: o.Image, image: image})
	}
	return c, nil
}

func imageOf(names []string) (platform.Image, error) {
	platforms := make([]platform.Platform, len(names))
	for i, name := range names {
		var err error
		if platforms[i], err = platform.Parse(name); err != nil {
			return platform.Image{}, fmt.Errorf("platform %q: %w", name, err)
		}
	}
	return platform.Of(platforms...), nil
}

// Peek returns what Check would, if that needs no waiting.
func (c *Checker) Peek(pod *v1.Pod) (Images, bool) {
	images := c.imagesOf(pod)
	for i := range images {
		if images[i].Source == Unknown {
			answer, ok := c.registry.Peek(requestFor(pod, images[i]))
			if !ok {
				return nil, false
			}
			if c.record(&images[i], answer); len(c.peekCopies(pod, &images[i])) > 0 {
				return nil, false
			}
		}
	}
	return images, true
}

// Check looks the pod's images up side by side. It waits as long as their registries keep answering, up to some
// minutes, and returns what is known by then when the context ends.
func (c *Checker) Check(ctx context.Context, pod *v1.Pod) Images {
	return c.check(ctx, pod, c.imagesOf(pod), false)
}

func (c *Checker) check(ctx context.Context, pod *v1.Pod, images Images, again bool) Images {
	lookUp := func(image *Image) {
		if image.Source == Unknown {
			req := requestFor(pod, *image)
			req.Again = again
			c.record(image, c.registry.Lookup(ctx, req))
			c.readCopies(ctx, pod, image)
		}
	}
	var lookups sync.WaitGroup
	for i := range images {
		if i == len(images)-1 {
			lookUp(&images[i]) // Thousands of pods can be waiting, most of one image, and this spares each a goroutine.
		} else {
			lookups.Go(func() { lookUp(&images[i]) })
		}
	}
	lookups.Wait()
	return images
}

func requestFor(pod *v1.Pod, image Image) registry.Request {
	req := registry.Request{Image: image.Name, Namespace: pod.Namespace, Always: image.pullPolicy == v1.PullAlways}
	for _, secret := range pod.Spec.ImagePullSecrets {
		req.PullSecrets = append(req.PullSecrets, strings.TrimSpace(secret.Name))
	}
	return req
}

func (c *Checker) record(image *Image, answer registry.Answer) {
	image.Failure, image.stale, image.missing = answer.Failure, answer.Stale, answer.Missing
	if answer.Failure == "" {
		image.Source, image.Digest, image.Platforms = FromRegistry, answer.Digest, answer.Image
		image.versions = answer.Versions
	} else if len(c.Args.AssumePlatforms) > 0 && c.Args.OnLookupFailure == config.Allow {
		image.Source, image.Platforms = Assumed, c.assumed
	}
}

// imagesOf lists the pod's images and fills in what no registry is needed for. The rest stay Unknown.
func (c *Checker) imagesOf(pod *v1.Pod) Images {
	images := list(pod)
	for i := range images {
		image := &images[i]
		if image.Source == Skipped {
			continue
		}
		if stated, ok := overridden(c.overrides, image.Name); ok {
			image.Source, image.Platforms = FromOverride, stated
		} else if image.pullPolicy == v1.PullNever {
			image.Source = Preloaded
		}
	}
	return images
}

// list returns the images of the pod's containers, init containers, sidecars and volumes, each once.
func list(pod *v1.Pod) Images {
	skipped := strings.FieldsFunc(pod.Annotations[apis.AnnotationSkipPlatformCheck], func(r rune) bool {
		return r == ',' || r == ' ' || r == '\n' || r == '\t' || r == '\r'
	})
	var images Images
	add := func(owner string, image Image) {
		image.Source, image.Platforms, image.os = Unknown, platform.Of(), osOf(pod)
		if slices.Contains(skipped, "*") || slices.Contains(skipped, owner) {
			image.Source = Skipped
		}
		if !slices.ContainsFunc(images, func(other Image) bool { return sameUse(other, image) }) {
			images = append(images, image)
		}
	}
	for _, containers := range [][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			c := &containers[i]
			add(c.Name, Image{Name: c.Image, pullPolicy: c.ImagePullPolicy, start: startOf(pod, c), isolation: isolationOf(pod, c)})
		}
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Image != nil {
			add(volume.Name, Image{Name: volume.Image.Reference, Volume: true, pullPolicy: volume.Image.PullPolicy})
		}
	}
	return images
}

// start is what a container's command and args start, in a pod whose runtime may be a Wasm shim.
type start struct {
	mayBeShim     bool
	command, args platform.Program
}

func startOf(pod *v1.Pod, container *v1.Container) start {
	if ptr.Deref(pod.Spec.RuntimeClassName, "") == "" && !shim.Annotated(pod.Annotations) {
		return start{}
	}
	return start{true, platform.ProgramOf(container.Command), platform.ProgramOf(container.Args)}
}

// sameUse reports whether two entries ask the same question, whatever the answers.
func sameUse(a, b Image) bool {
	return a.Name == b.Name && a.Volume == b.Volume && a.pullPolicy == b.pullPolicy && a.os == b.os && a.start == b.start &&
		a.isolation == b.isolation && (a.Source == Skipped) == (b.Source == Skipped)
}

// CacheKey returns a text that is the same for any two pods whose images get the same verdicts.
func CacheKey(pod *v1.Pod) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %q %v %s", pod.Namespace, requestFor(pod, Image{}).PullSecrets, osOf(pod), ptr.Deref(pod.Spec.RuntimeClassName, ""))
	for _, image := range list(pod) {
		fmt.Fprintf(&b, " %q %t %s %s %v %d", image.Name, image.Volume, image.pullPolicy, image.Source, image.start, image.isolation)
	}
	return b.String()
}
