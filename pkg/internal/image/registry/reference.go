package registry

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/util/parsers"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

const (
	dockerHub    = "docker.io"
	dockerHubAPI = "registry-1.docker.io"
)

// Reference is an image name, completed as the kubelet completes it.
type Reference struct {
	host, repository string
	tag, digest      string
}

// parsed spares each of an image's pods the regular expression, which costs more than the rest of its check.
var parsed = lru.New[string, Reference](cacheSize / 10)

// ParseReference reads an image name. Its only error is InvalidName.
func ParseReference(image string) (Reference, error) {
	if ref, known := parsed.Get(image); known {
		return ref, nil
	}
	if len(image) > 1024 {
		return Reference{}, InvalidName
	}
	name, tag, digest, err := parsers.ParseImageName(image)
	if err != nil {
		return Reference{}, InvalidName
	}
	host, repository, _ := strings.Cut(name, "/")
	ref := Reference{host: host, repository: repository, tag: tag, digest: digest}
	parsed.Add(image, ref)
	return ref, nil
}

// Host returns the registry's host, with its port.
func (r Reference) Host() string {
	return r.host
}

// IsAt reports whether a host is the registry's, under any spelling.
func (r Reference) IsAt(host string) bool {
	return canonicalHost(r.host) == canonicalHost(host)
}

// Spellings returns the complete name, and the same without its digest and without its tag.
func (r Reference) Spellings() []string {
	names := []string{r.host + "/" + r.repository}
	if r.tag != "" {
		names = append(names, names[0]+":"+r.tag)
	}
	if r.digest != "" {
		for _, name := range names {
			names = append(names, name+"@"+r.digest)
		}
	}
	return names
}

// ListedAs returns the names by which a node lists the image. Docker leaves out what it can of Docker Hub's.
func (r Reference) ListedAs() []string {
	name := r.host + "/" + r.repository + ":" + r.tag
	if r.digest != "" {
		name = r.host + "/" + r.repository + "@" + r.digest
	}
	if short, onHub := strings.CutPrefix(name, dockerHub+"/"); onHub {
		return []string{name, strings.TrimPrefix(short, "library/")}
	}
	return []string{name}
}

// identifier is what a runtime pulls by: beside a digest, the tag is only a comment.
func (r Reference) identifier() string {
	if r.digest != "" {
		return r.digest
	}
	return r.tag
}

// endpoint is one place that may serve a repository.
type endpoint struct {
	scheme, host string
	// root is the path of the API, usually /v2.
	root       string
	repository string
	// mirrorOf is the host that a mirror is asked on behalf of.
	mirrorOf string
}

func (e endpoint) url(kind, identifier string) string {
	u := url.URL{Scheme: e.scheme, Host: e.host, Path: e.root + "/" + e.repository + "/" + kind + "/" + identifier}
	if e.mirrorOf != "" {
		u.RawQuery = url.Values{"ns": {e.mirrorOf}}.Encode()
	}
	return u.String()
}

// name is what credentials for the endpoint are matched against.
func (e endpoint) name() string {
	if e.host == dockerHubAPI {
		return dockerHub + "/" + e.repository
	}
	return e.host + "/" + e.repository
}

// hosts is the operator's settings for registries.
type hosts struct {
	settings map[string]config.Registry
	// allowed is empty if every host may be asked.
	allowed []string
}

func newHosts(args *config.ImagePlatformArgs) (*hosts, error) {
	h := &hosts{settings: map[string]config.Registry{}}
	for i, registry := range args.Registries {
		if _, taken := h.settings[canonicalHost(registry.Host)]; taken {
			return nil, fmt.Errorf("args.registries[%d].host: %s is listed already, under another spelling", i, registry.Host)
		}
		h.settings[canonicalHost(registry.Host)] = registry
	}
	// To name a host in a mirror's URL is to list it, and to say how it is reached.
	for _, registry := range args.Registries {
		for _, mirror := range registry.Mirrors {
			u, err := url.Parse(mirror.URL)
			if err != nil {
				return nil, err
			}
			setting := h.settings[canonicalHost(u.Host)]
			setting.PlainHTTP = setting.PlainHTTP || u.Scheme == "http"
			h.settings[canonicalHost(u.Host)] = setting
		}
	}
	for _, host := range args.AllowedRegistries {
		h.allowed = append(h.allowed, canonicalHost(host))
	}
	return h, nil
}

func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == dockerHubAPI || host == "index.docker.io" {
		return dockerHub
	}
	return host
}

// endpoints returns where to ask for an image, in order: its registry's mirrors, then the registry.
func (h *hosts) endpoints(ref Reference) []endpoint {
	setting := h.settings[canonicalHost(ref.host)]
	var all []endpoint
	for _, mirror := range setting.Mirrors {
		all = append(all, mirrorEndpoints(mirror, ref)...)
	}
	origin := endpoint{scheme: "https", host: ref.host, root: "/v2", repository: ref.repository}
	if setting.PlainHTTP {
		origin.scheme = "http"
	}
	if ref.host == dockerHub {
		origin.host = dockerHubAPI
	}
	return slices.DeleteFunc(append(all, origin), func(e endpoint) bool {
		return len(h.allowed) > 0 && !slices.Contains(h.allowed, canonicalHost(e.host))
	})
}

// mirrorEndpoints reads a mirror's path. Proxy caches such as Harbor's put their prefix after /v2, and
// containerd's hosts.toml puts it before. A URL that spells out /v2 settles which; otherwise both are tried.
func mirrorEndpoints(mirror config.Mirror, ref Reference) []endpoint {
	u, err := url.Parse(mirror.URL)
	if err != nil {
		return nil
	}
	at := func(root, prefix string) endpoint {
		repository := strings.TrimPrefix(prefix+"/"+ref.repository, "/")
		return endpoint{scheme: u.Scheme, host: u.Host, root: root + "/v2", repository: repository, mirrorOf: ref.host}
	}
	path := strings.TrimRight(u.Path, "/")
	if before, after, found := strings.Cut(path+"/", "/v2/"); found {
		return []endpoint{at(before, strings.TrimSuffix(after, "/"))}
	}
	if path == "" {
		return []endpoint{at("", "")}
	}
	return []endpoint{at("", path), at(path, "")}
}
