package image

import (
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

type override struct {
	pattern string
	image   platform.Image
}

// overridden returns the platforms of the first override that matches an image, as the pod spells it or
// in full. A pattern with no tag matches every tag, and Docker Hub's host may be left out.
func overridden(overrides []override, image string) (platform.Image, bool) {
	if len(overrides) == 0 {
		return platform.Image{}, false
	}
	names := []string{image}
	if ref, err := registry.ParseReference(image); err == nil {
		for _, name := range ref.Spellings() {
			names = append(names, name)
			if short, onHub := strings.CutPrefix(name, "docker.io/"); onHub {
				names = append(names, short, strings.TrimPrefix(short, "library/"))
			}
		}
	}
	for _, o := range overrides {
		for _, name := range names {
			if glob(o.pattern, name) {
				return o.image, true
			}
		}
	}
	return platform.Image{}, false
}

// glob matches text against a pattern in which * is any run of characters, slashes included.
func glob(pattern, text string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
		pattern = rest
	}
}
