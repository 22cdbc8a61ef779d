package registry

import (
	"bytes"
	"context"
	_ "crypto/sha256" // go-digest uses only the algorithms that are linked in.
	_ "crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

const (
	// maxIndexEntries is for all of an image's indexes together.
	maxIndexEntries = 256
	// maxIndexDepth counts the top index as 1.
	maxIndexDepth = 3
	// maxFetches bounds the manifests and configs that are read for one image.
	maxFetches = 16
)

// errNoChild is a source's word that a manifest which an index names is nowhere to be had.
var errNoChild = fmt.Errorf("%w", NotFound)

// source serves the content of one repository.
type source interface {
	manifest(ctx context.Context, identifier string) ([]byte, error)
	blob(ctx context.Context, digest string) ([]byte, error)
}

// document is the fields of an index or a manifest, OCI's or Docker's, that bear on platforms.
type document struct {
	MediaType types.MediaType `json:"mediaType"`
	Manifests descriptors     `json:"manifests"`
	Config    *descriptor     `json:"config"`
}

type descriptor struct {
	MediaType types.MediaType `json:"mediaType"`
	Digest    digest.Digest   `json:"digest"`
	Platform  *statedPlatform `json:"platform"`
}

// statedPlatform leaves out the lists of features, which would take many times their size in memory.
type statedPlatform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	Variant      string `json:"variant"`
	OSVersion    string `json:"os.version"`
}

// descriptors stops decoding at the limit, since 4 MiB can hold a million entries.
type descriptors []descriptor

func (all *descriptors) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open != json.Delim('[') {
		return err
	}
	for *all = (descriptors{}); decoder.More(); {
		if len(*all) == maxIndexEntries {
			return OverLimit
		}
		var d descriptor
		if err := decoder.Decode(&d); err != nil {
			return err
		}
		*all = append(*all, d)
	}
	return nil
}

// walk reads as little of an image as a runtime reads to choose a platform.
type walk struct {
	source           source
	fetches, entries int
}

// describe returns the digest and the platforms of the image with a tag or digest.
func describe(ctx context.Context, source source, identifier string) (string, platform.Image, error) {
	raw, err := source.manifest(ctx, identifier)
	if err != nil {
		return "", platform.Image{}, err
	}
	sum := digest.FromBytes(raw)
	if strings.Contains(identifier, ":") {
		sum = digest.Digest(identifier)
		if !matches(sum, raw) {
			return "", platform.Image{}, Malformed
		}
	}
	image, err := (&walk{source: source, fetches: 1}).image(ctx, raw, 1)
	return sum.String(), image, err
}

func matches(sum digest.Digest, content []byte) bool {
	return sum.Validate() == nil && sum.Algorithm().FromBytes(content) == sum
}

func (w *walk) fetch(ctx context.Context, sum digest.Digest, get func(context.Context, string) ([]byte, error)) ([]byte, error) {
	w.fetches++
	if w.fetches > maxFetches {
		return nil, OverLimit
	}
	if sum.Validate() != nil { // It becomes part of a URL.
		return nil, Malformed
	}
	raw, err := get(ctx, sum.String())
	if err == nil && !matches(sum, raw) {
		return nil, Malformed
	}
	return raw, err
}

func (w *walk) image(ctx context.Context, raw []byte, depth int) (platform.Image, error) {
	var doc document
	if err := json.Unmarshal(raw, &doc); err != nil {
		return platform.Image{}, classify(err)
	}
	switch {
	case doc.MediaType.IsIndex() || (doc.Config == nil && doc.Manifests != nil):
		return w.index(ctx, doc, depth)
	case doc.Config != nil:
		return w.config(ctx, doc.Config)
	}
	return platform.Image{}, Malformed
}

func (w *walk) config(ctx context.Context, config *descriptor) (platform.Image, error) {
	if strings.HasPrefix(string(config.MediaType), "application/vnd.wasm.config") {
		return platform.Of(platform.Wasm), nil
	}
	if config.MediaType != "" && !config.MediaType.IsConfig() {
		return platform.Of(), nil // An artifact, which states no platform.
	}
	raw, err := w.fetch(ctx, config.Digest, w.source.blob)
	if err != nil {
		return platform.Image{}, err
	}
	var stated statedPlatform
	if err := json.Unmarshal(raw, &stated); err != nil {
		return platform.Image{}, Malformed
	}
	image := platform.Of()
	if !isUnknown(&stated) {
		image = platform.Of(normalise(&stated))
	}
	// Arrays of one keep only the first word. A command line of another shape leaves the platform as true as it is.
	var start struct {
		Config struct{ Entrypoint, Cmd [1]string } `json:"config"`
	}
	if json.Unmarshal(raw, &start) == nil {
		image.Entrypoint, image.Cmd = platform.ProgramOf(start.Config.Entrypoint[:]), platform.ProgramOf(start.Config.Cmd[:])
	}
	return image, nil
}

func (w *walk) index(ctx context.Context, doc document, depth int) (platform.Image, error) {
	w.entries += len(doc.Manifests)
	if depth > maxIndexDepth || w.entries > maxIndexEntries {
		return platform.Image{}, OverLimit
	}
	var image platform.Image
	for _, d := range doc.Manifests {
		// unknown/unknown marks an attestation, and an empty architecture matches no node.
		if d.Platform == nil || isUnknown(d.Platform) || d.Platform.Architecture == "" {
			continue
		}
		entry, err := w.entry(ctx, d, depth)
		if err != nil {
			return platform.Image{}, err
		}
		image.Entries = append(image.Entries, entry)
	}
	first := slices.IndexFunc(doc.Manifests, func(d descriptor) bool { return d.Platform == nil })
	anyStated := slices.ContainsFunc(doc.Manifests, func(d descriptor) bool { return d.Platform != nil })
	if first < 0 || (anyStated && doc.MediaType == types.DockerManifestList) {
		return image, nil
	}
	entry, err := w.entry(ctx, doc.Manifests[first], depth)
	switch {
	case !anyStated:
		image.Entries = []platform.Entry{entry}
	case err == nil:
		image.Fallback = &entry
	case !isPassing(err):
		return image, nil // Few nodes would pick it, so it must not cost the others their answer.
	}
	return image, err
}

// entry reads the child of an index only if a runtime needs it to choose: if it is an index, or states no platform.
func (w *walk) entry(ctx context.Context, d descriptor, depth int) (platform.Entry, error) {
	entry := platform.Entry{Unstated: d.Platform == nil}
	if d.Platform != nil {
		entry.Platform = normalise(d.Platform)
		if !d.MediaType.IsIndex() {
			if d.Digest.Validate() == nil {
				entry.Digest = d.Digest.String()
			}
			return entry, nil
		}
	}
	raw, err := w.fetch(ctx, d.Digest, w.source.manifest)
	if err != nil {
		if entry.Missing = errors.Is(err, errNoChild); entry.Missing {
			err = nil
		}
		return entry, err
	}
	child, err := w.image(ctx, raw, depth+1)
	if err != nil {
		return entry, err
	}
	if !child.Direct {
		entry.Nested = &child
	} else if entry.Unstated {
		entry.Platform = child.Entries[0].Platform
	}
	return entry, nil
}

func isUnknown(p *statedPlatform) bool {
	return p != nil && p.OS == "unknown" && p.Architecture == "unknown"
}

func normalise(p *statedPlatform) platform.Platform {
	return platform.New(p.OS, p.Architecture, p.Variant, p.OSVersion)
}
