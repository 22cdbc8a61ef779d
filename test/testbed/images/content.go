package images

import (
	"bytes"
	_ "crypto/sha256" // go-digest uses only the algorithms that are linked in.
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

// Content is a manifest or an index to push. A platform is written os/arch[/variant][:os.version].
type Content struct {
	// Config is the platform in a manifest's config.
	Config string
	// ConfigType replaces the config's usual media type.
	ConfigType string
	// Entrypoint is the one in a manifest's config.
	Entrypoint []string
	// Binary is the architecture of a manifest's program, if that is not its config's.
	Binary string
	// Stated is the platform that the parent index gives it, or empty for none.
	Stated string
	// IsIndex makes it an index of Children.
	IsIndex  bool
	Children []Content
	// Docker uses Docker's media types in place of OCI's.
	Docker bool
	// Missing keeps the registry from serving it, though its parent index lists it.
	Missing bool
}

// Single is one manifest.
func Single(platform string) Content {
	return Content{Config: platform}
}

// Index is an index with a manifest for each platform.
func Index(platforms ...string) Content {
	index := IndexOf()
	for _, p := range platforms {
		index.Children = append(index.Children, Single(p).As(p))
	}
	return index
}

// IndexOf is an index of anything.
func IndexOf(children ...Content) Content {
	return Content{IsIndex: true, Children: children}
}

// As returns the content with a stated platform.
func (c Content) As(platform string) Content {
	c.Stated = platform
	return c
}

// LabelBinary in a config tells the simulated kubelets of Binary, since these images hold no program.
const LabelBinary = "sandbox.berth.dev/binary"

// Holding returns the content with a program for another architecture than it states.
func (c Content) Holding(architecture string) Content {
	c.Binary = architecture
	return c
}

// Gone returns the content as a child that the registry lacks, as after a partial copy.
func (c Content) Gone() Content {
	c.Missing = true
	return c
}

// Attestation is the platform under which buildx lists one.
const Attestation = "unknown/unknown"

// Samples holds the images that the examples use, by name.
var Samples = map[string]Content{
	"multi:1":      Index("linux/amd64", "linux/arm64", "linux/arm/v7", Attestation),
	"amd64-only:1": Single("linux/amd64"),
	"arm64-only:1": Single("linux/arm64"),
	"blog:1":       Index("linux/amd64", Attestation),
	"database:1":   Single("linux/amd64"),
	"spin-hello:1": Single("wasip1/wasm"),
	// Only nodes can pull these.
	PrivatePrefix + "api:1":    Index("linux/amd64"),
	PrivatePrefix + "worker:1": Single("linux/arm64"),
}

func parsePlatform(text string) specs.Platform {
	text, version, _ := strings.Cut(text, ":")
	parts := append(strings.Split(text, "/"), "", "")
	return specs.Platform{OS: parts[0], Architecture: parts[1], Variant: parts[2], OSVersion: version}
}

// Push stores content as repository:tag, and returns its full name and its digest.
// It panics on failure, since the store is in memory and the content is the caller's own.
func (r *Registry) Push(name string, content Content) (string, digest.Digest) {
	repository, tag, _ := strings.Cut(name, ":")
	return r.Host + "/" + name, r.push(repository, tag, content).Digest
}

func (r *Registry) push(repository, tag string, c Content) specs.Descriptor {
	manifestType, indexType, configType := specs.MediaTypeImageManifest, specs.MediaTypeImageIndex, specs.MediaTypeImageConfig
	if c.Docker {
		manifestType, indexType, configType = "application/vnd.docker.distribution.manifest.v2+json",
			"application/vnd.docker.distribution.manifest.list.v2+json", "application/vnd.docker.container.image.v1+json"
	}
	if c.ConfigType != "" {
		configType = c.ConfigType
	}
	versioned := ocispec.Versioned{SchemaVersion: 2}
	var body []byte
	mediaType := manifestType
	if c.IsIndex {
		index := specs.Index{Versioned: versioned, MediaType: indexType, Manifests: []specs.Descriptor{}}
		for _, child := range c.Children {
			child.Docker = c.Docker
			index.Manifests = append(index.Manifests, r.push(repository, "", child))
		}
		body, mediaType = marshal(index), indexType
		// The store takes an index only while it has all the children.
		defer func() {
			for i, child := range c.Children {
				if child.Missing {
					r.Delete(repository, index.Manifests[i].Digest.String())
				}
			}
		}()
	} else {
		settings := specs.ImageConfig{Entrypoint: c.Entrypoint}
		if c.Binary != "" {
			settings.Labels = map[string]string{LabelBinary: c.Binary}
		}
		blob := marshal(specs.Image{Platform: parsePlatform(c.Config), Config: settings, RootFS: specs.RootFS{Type: "layers"}})
		config := specs.Descriptor{MediaType: configType, Digest: digest.FromBytes(blob), Size: int64(len(blob))}
		r.write(http.MethodPost, fmt.Sprintf("/v2/%s/blobs/uploads/?digest=%s", repository, config.Digest), "", blob)
		body = marshal(specs.Manifest{Versioned: versioned, MediaType: manifestType, Config: config, Layers: []specs.Descriptor{}})
	}
	pushed := specs.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(body), Size: int64(len(body))}
	if c.Stated != "" {
		stated := parsePlatform(c.Stated)
		pushed.Platform = &stated
	}
	if tag == "" {
		tag = pushed.Digest.String()
	}
	r.write(http.MethodPut, fmt.Sprintf("/v2/%s/manifests/%s", repository, tag), mediaType, body)
	return pushed
}

// Delete removes a repository's tag, or its manifest with a digest.
func (r *Registry) Delete(repository, identifier string) {
	r.write(http.MethodDelete, fmt.Sprintf("/v2/%s/manifests/%s", repository, identifier), "", nil)
}

func marshal[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func (r *Registry) write(method, path, mediaType string, body []byte) {
	req, recorder := httptest.NewRequest(method, path, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", mediaType)
	r.Serve(recorder, req)
	if recorder.Code != http.StatusCreated && recorder.Code != http.StatusAccepted {
		panic(fmt.Sprintf("%s %s: %d %s", method, path, recorder.Code, recorder.Body))
	}
}
