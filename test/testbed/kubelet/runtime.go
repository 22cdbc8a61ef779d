package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

// The ways in which a pod fails here.
const (
	NoMatch    = "no match for platform"
	ExecFormat = "exec format error"
	NoHandler  = "no such runtime handler"
	NoImage    = "image not found"
	WrongOS    = "the pod is for another OS"
	pullFailed = "the pull failed"
	crashed    = "the container crashed"
	exited     = "the program exited"
	// starting is no failure.
	starting = "starting"
)

const wasmConfigType = "application/vnd.wasm.config"

// result is what becomes of one container. With no problem it runs.
type result struct{ problem, imageID string }

// admit returns a pod's runtime handler, or why the node makes no sandbox for it. Neither it nor start
// shares any code with Berth, whose verdicts they put to the test.
func (k *Kubelets) admit(pod *v1.Pod, node *v1.Node) (handler, problem string) {
	os := strings.ToLower(node.Labels[v1.LabelOSStable]) // A kubelet goes by its own OS, however the label spells it.
	if label, ok := pod.Labels[v1.LabelOSStable]; (ok && label != os) || (pod.Spec.OS != nil && string(pod.Spec.OS.Name) != os) {
		return "", WrongOS
	}
	if name := pod.Spec.RuntimeClassName; name != nil {
		handler = k.handlerOf(*name)
		if handler == "" || !slices.Contains(strings.Split(node.Annotations[AnnotationHandlers]+",runc", ","), handler) {
			return "", NoHandler
		}
	}
	return handler, ""
}

// start pulls a container's image, and executes it.
func (k *Kubelets) start(container *v1.Container, node *v1.Node, handler string) result {
	host, name, _ := strings.Cut(container.Image, "/")
	registry := k.registry(host)
	if registry == nil {
		return result{} // Nothing is pulled from outside. Any other image is taken to be on the node, and to fit.
	}
	repository, tag, tagged := strings.Cut(name, ":")
	if before, sum, pinned := strings.Cut(name, "@"); pinned {
		repository, _, _ = strings.Cut(before, ":")
		tag = sum
	} else if !tagged {
		tag = "latest"
	}
	tag = cmp.Or(heldDigest(container, node), tag)
	var manifest struct {
		specs.Index
		Config *specs.Descriptor `json:"config"`
	}
	body, ok := registry.Read(repository, "manifests/"+tag)
	if !ok || json.Unmarshal(body, &manifest) != nil {
		return result{problem: NoImage}
	}
	pulled := result{imageID: fmt.Sprintf("%s/%s@%s", host, repository, digest.FromBytes(body))}
	native := func(p *specs.Platform) bool {
		return p != nil && strings.EqualFold(p.OS, node.Labels[v1.LabelOSStable]) && p.Architecture == node.Labels[v1.LabelArchStable]
	}
	if manifest.Config == nil {
		i := slices.IndexFunc(manifest.Manifests, func(d specs.Descriptor) bool { return native(d.Platform) })
		if i < 0 {
			return result{problem: NoMatch}
		}
		if body, ok = registry.Read(repository, fmt.Sprint("manifests/", manifest.Manifests[i].Digest)); !ok || json.Unmarshal(body, &manifest) != nil {
			return result{problem: NoImage}
		}
		if manifest.Config == nil { // A nested index is taken at its word.
			return pulled
		}
	}
	var config specs.Image
	if body, ok := registry.Read(repository, fmt.Sprint("blobs/", manifest.Config.Digest)); !ok || json.Unmarshal(body, &config) != nil {
		return result{problem: NoImage}
	}
	config.Architecture = cmp.Or(config.Config.Labels[images.LabelBinary], config.Architecture)
	wasm := config.Architecture == "wasm" || strings.HasPrefix(manifest.Config.MediaType, wasmConfigType)
	if argv := slices.Concat(container.Command, config.Config.Entrypoint); len(argv) > 0 && strings.HasSuffix(argv[0], ".wasm") {
		wasm = true
	}
	if runs := (native(&config.Platform) && !wasm) || config.Architecture == "" || (wasm && handler != "" && handler != "runc"); !runs {
		pulled.problem = ExecFormat
	}
	return pulled
}

// heldDigest returns the digest of the node's own copy of the image, if the container uses that, or "".
func heldDigest(container *v1.Container, node *v1.Node) string {
	for _, image := range node.Status.Images {
		if container.ImagePullPolicy != v1.PullAlways && slices.Contains(image.Names, container.Image) {
			_, digest, _ := strings.Cut(image.Names[0], "@")
			return digest
		}
	}
	return ""
}
