package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	specs "github.com/opencontainers/image-spec/specs-go/v1"
	v1 "k8s.io/api/core/v1"
)

// The ways in which a pod fails here.
const (
	NoMatch        = "no match for platform"
	ExecFormat     = "exec format error"
	NoHandler      = "no such runtime handler"
	NoImage        = "image not found"
	WrongOS        = "the pod is for another OS"
	wasmConfigType = "application/vnd.wasm.config"
)

// failure returns why a pod cannot start on a node, or nil. It shares no code with Berth, whose verdicts it puts to the test.
func (k *Kubelets) failure(pod *v1.Pod, node *v1.Node) *v1.ContainerStateWaiting {
	os := node.Labels[v1.LabelOSStable]
	if label, ok := pod.Labels[v1.LabelOSStable]; (ok && label != os) || (pod.Spec.OS != nil && string(pod.Spec.OS.Name) != os) {
		return &v1.ContainerStateWaiting{Reason: "PodOSNotSupported", Message: WrongOS}
	}
	handler := ""
	if name := pod.Spec.RuntimeClassName; name != nil {
		handler = k.handlerOf(*name)
		if handler == "" || !slices.Contains(strings.Split(node.Annotations[AnnotationHandlers]+",runc", ","), handler) {
			return &v1.ContainerStateWaiting{Reason: "ContainerCreating", Message: NoHandler}
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		switch problem := k.start(&container, node, handler); problem {
		case "":
		case ExecFormat:
			return &v1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: problem}
		default:
			return &v1.ContainerStateWaiting{Reason: "ErrImagePull", Message: problem}
		}
	}
	return nil
}

func (k *Kubelets) start(container *v1.Container, node *v1.Node, handler string) string {
	host, name, _ := strings.Cut(container.Image, "/")
	registry := k.registry(host)
	if registry == nil {
		return "" // Nothing is pulled from outside. Any other image is taken to be on the node, and to fit.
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
	if body, ok := registry.Read(repository, "manifests/"+tag); !ok || json.Unmarshal(body, &manifest) != nil {
		return NoImage
	}
	native := func(p *specs.Platform) bool {
		return p != nil && p.OS == node.Labels[v1.LabelOSStable] && p.Architecture == node.Labels[v1.LabelArchStable]
	}
	if manifest.Config == nil {
		i := slices.IndexFunc(manifest.Manifests, func(d specs.Descriptor) bool { return native(d.Platform) })
		if i < 0 {
			return NoMatch
		}
		if _, ok := registry.Read(repository, fmt.Sprint("manifests/", manifest.Manifests[i].Digest)); !ok {
			return NoImage
		}
		return ""
	}
	var config specs.Image
	if body, ok := registry.Read(repository, fmt.Sprint("blobs/", manifest.Config.Digest)); !ok || json.Unmarshal(body, &config) != nil {
		return NoImage
	}
	wasm := config.Architecture == "wasm" || strings.HasPrefix(manifest.Config.MediaType, wasmConfigType)
	if argv := slices.Concat(container.Command, config.Config.Entrypoint); len(argv) > 0 && strings.HasSuffix(argv[0], ".wasm") {
		wasm = true
	}
	if (native(&config.Platform) && !wasm) || config.Architecture == "" || (wasm && handler != "" && handler != "runc") {
		return ""
	}
	return ExecFormat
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
