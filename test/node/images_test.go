package node

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

// content pushes a manifest or an index to a repository, and returns the entry that an index would have for it.
// Unlike the testbed's images, these hold a program, so that a node can start them.
type content func(e *env, repository string) specs.Descriptor

// single is a manifest that says truly what its program is for. A platform is written os/arch[/variant].
func single(platform string) content {
	return labelled(platform, platform)
}

// labelled is a manifest whose config says one platform, and whose program is for another.
func labelled(says, is string) content {
	return func(e *env, repository string) specs.Descriptor {
		return e.pushManifest(repository, platformOf(says), map[string][]byte{"program": e.program(platformOf(is))})
	}
}

// as states a platform in the index.
func (c content) as(platform string) content {
	return func(e *env, repository string) specs.Descriptor {
		entry, stated := c(e, repository), platformOf(platform)
		entry.Platform = &stated
		return entry
	}
}

func entry(platform string) content {
	return single(platform).as(platform)
}

// missing is an entry whose manifest the registry has lost.
func missing(platform string) content {
	return func(e *env, repository string) specs.Descriptor {
		lost := entry(platform)(e, repository)
		e.lost.Store(lost.Digest.String(), true)
		return lost
	}
}

// attestation is like the entry that buildx adds.
func attestation(e *env, repository string) specs.Descriptor {
	unknown := platformOf("unknown/unknown")
	entry := e.pushLayers(repository, specs.Image{Platform: unknown}, e.pushBlob(repository, "application/vnd.in-toto+json", []byte("{}")))
	entry.Platform = &unknown
	return entry
}

func index(children ...content) content {
	return func(e *env, repository string) specs.Descriptor {
		index := specs.Index{Versioned: version2, MediaType: specs.MediaTypeImageIndex, Manifests: []specs.Descriptor{}}
		for _, child := range children {
			index.Manifests = append(index.Manifests, child(e, repository))
		}
		return e.put(repository, index.MediaType, marshal(e, index))
	}
}

var version2 = ocispec.Versioned{SchemaVersion: 2}

func platformOf(text string) specs.Platform {
	parts := append(strings.Split(text, "/"), "", "")
	return specs.Platform{OS: parts[0], Architecture: parts[1], Variant: parts[2]}
}

// program returns pause for Linux, and for other systems the first bytes of one of their programs.
func (e *env) program(p specs.Platform) []byte {
	if magic, foreign := map[string]string{"windows": "MZ", "wasip1": "\x00asm\x01\x00\x00\x00"}[p.OS]; foreign {
		return []byte(magic)
	}
	return e.read(filepath.Join(programs, p.Architecture))
}

func (e *env) read(path string) []byte {
	e.Helper()
	data, err := os.ReadFile(path)
	e.must(err)
	return data
}

// push tags content, and returns the image's name.
func (e *env) push(repository string, c content) string {
	e.Helper()
	pushed := c(e, repository)
	body, _ := e.Registry.Read(repository, "manifests/"+pushed.Digest.String())
	e.write(http.MethodPut, fmt.Sprintf("/v2/%s/manifests/1", repository), pushed.MediaType, body)
	return e.Registry.Host + "/" + repository + ":1"
}

// berth is an image of bin/berth and the libraries that it needs. The Dockerfile's static build would compile Kubernetes again.
func berth(e *env, repository string) specs.Descriptor {
	files := map[string][]byte{"program": e.read(filepath.Join(root, "bin/berth"))}
	libraries, _ := exec.Command("ldd", filepath.Join(root, "bin/berth")).Output() // It fails on a static program.
	for _, path := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		files[path[1:]] = e.read(path)
	}
	return e.pushManifest(repository, platformOf("linux/amd64"), files)
}

func (e *env) pushManifest(repository string, platform specs.Platform, files map[string][]byte) specs.Descriptor {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		e.must(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		_, err := archive.Write(files[name])
		e.must(err)
	}
	e.must(archive.Close())
	// The label keeps the node from knowing one repository's image by another's.
	config := specs.ImageConfig{Entrypoint: []string{"/program"}, Labels: map[string]string{"repository": repository}, User: "65532"}
	return e.pushLayers(repository, specs.Image{Platform: platform, Config: config}, e.pushBlob(repository, specs.MediaTypeImageLayer, layer.Bytes()))
}

func (e *env) pushLayers(repository string, config specs.Image, layer specs.Descriptor) specs.Descriptor {
	config.RootFS = specs.RootFS{Type: "layers", DiffIDs: []digest.Digest{layer.Digest}}
	return e.put(repository, specs.MediaTypeImageManifest, marshal(e, specs.Manifest{
		Versioned: version2, MediaType: specs.MediaTypeImageManifest,
		Config: e.pushBlob(repository, specs.MediaTypeImageConfig, marshal(e, config)), Layers: []specs.Descriptor{layer},
	}))
}

func describe(mediaType string, body []byte) specs.Descriptor {
	return specs.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(body), Size: int64(len(body))}
}

func (e *env) pushBlob(repository, mediaType string, body []byte) specs.Descriptor {
	blob := describe(mediaType, body)
	e.write(http.MethodPost, fmt.Sprintf("/v2/%s/blobs/uploads/?digest=%s", repository, blob.Digest), "", body)
	return blob
}

// put stores a manifest under its digest.
func (e *env) put(repository, mediaType string, body []byte) specs.Descriptor {
	manifest := describe(mediaType, body)
	e.write(http.MethodPut, fmt.Sprintf("/v2/%s/manifests/%s", repository, manifest.Digest), mediaType, body)
	return manifest
}

func (e *env) write(method, path, mediaType string, body []byte) {
	e.Helper()
	req, answer := httptest.NewRequest(method, path, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", mediaType)
	if e.Registry.Serve(answer, req); answer.Code != http.StatusCreated {
		e.Fatalf("%s %s: %d %s", method, path, answer.Code, answer.Body)
	}
}

func marshal[T any](e *env, value T) []byte {
	data, err := json.Marshal(value)
	e.must(err)
	return data
}
