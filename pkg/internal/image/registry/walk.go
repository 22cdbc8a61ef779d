package registry

import (
	"bytes"
	"context"
	_ "crypto/sha256" // go-digest uses only the algorithms that are linked in.
	_ "crypto/sha512"
	"encoding/json"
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
		return w.index(ctx, doc.Manifests, depth)
	case doc.Config != nil:
		p, err := w.config(ctx, doc.Config)
		return platform.Of(p), err
	}
	return platform.Image{}, Malformed
}

func (w *walk) config(ctx context.Context, config *descriptor) (platform.Platform, error) {
	if strings.HasPrefix(string(config.MediaType), "application/vnd.wasm.config") {
		return platform.Wasm, nil
	}
	if config.MediaType != "" && !config.MediaType.IsConfig() {
		return platform.Platform{}, nil // An artifact, which states no platform.
	}
	raw, err := w.fetch(ctx, config.Digest, w.source.blob)
	if err != nil {
		return platform.Platform{}, err
	}
	var stated statedPlatform
	if err := json.Unmarshal(raw, &stated); err != nil {
		return platform.Platform{}, Malformed
	}
	if isUnknown(&stated) {
		return platform.Platform{}, nil
	}
	return normalise(&stated), nil
}

func (w *walk) index(ctx context.Context, entries []descriptor, depth int) (platform.Image, error) {
	w.entries += len(entries)
	if depth > maxIndexDepth || w.entries > maxIndexEntries {
		return platform.Image{}, OverLimit
	}
	// unknown/unknown marks an attestation.
	entries = slices.DeleteFunc(entries, func(d descriptor) bool { return isUnknown(d.Platform) })
	var image platform.Image
	for _, d := range entries {
		if d.Platform == nil || d.Platform.Architecture == "" {
			continue
		}
		entry := platform.Entry{Platform: normalise(d.Platform)}
		if d.MediaType.IsIndex() {
			nested, err := w.child(ctx, d, depth)
			if err != nil {
				return platform.Image{}, err
			}
			entry.Nested = &nested
		}
		image.Entries = append(image.Entries, entry)
	}
	if len(image.Entries) > 0 || len(entries) == 0 {
		return image, nil
	}
	// No entry states a platform, so the first counts, and what it holds is put to the runtime's choice.
	child, err := w.child(ctx, entries[0], depth)
	return platform.Image{Entries: child.Entries}, err
}

func (w *walk) child(ctx context.Context, d descriptor, depth int) (platform.Image, error) {
	raw, err := w.fetch(ctx, d.Digest, w.source.manifest)
	if err != nil {
		return platform.Image{}, err
	}
	return w.image(ctx, raw, depth+1)
}

func isUnknown(p *statedPlatform) bool {
	return p != nil && p.OS == "unknown" && p.Architecture == "unknown"
}

func normalise(p *statedPlatform) platform.Platform {
	return platform.New(p.OS, p.Architecture, p.Variant, p.OSVersion)
}
