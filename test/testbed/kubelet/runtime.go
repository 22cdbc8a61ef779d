package kubelet

import (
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
	wasmConfigType = "application/vnd.wasm.config"
)

// failure returns why a pod cannot start on a node, or nil. It shares no code with Berth, whose verdicts it puts to the test.
func (k *Kubelets) failure(pod *v1.Pod, node *v1.Node) *v1.ContainerStateWaiting {
	handler := ""
	if name := pod.Spec.RuntimeClassName; name != nil {
		handler = k.handlerOf(*name)
		if handler == "" || !slices.Contains(strings.Split(node.Annotations[AnnotationHandlers]+",runc", ","), handler) {
			return &v1.ContainerStateWaiting{Reason: "ContainerCreating", Message: NoHandler}
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		switch problem := k.start(container.Image, node, handler); problem {
		case "":
		case ExecFormat:
			return &v1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: problem}
		default:
			return &v1.ContainerStateWaiting{Reason: "ErrImagePull", Message: problem}
		}
	}
	return nil
}

func (k *Kubelets) start(image string, node *v1.Node, handler string) string {
	host, name, _ := strings.Cut(image, "/")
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
		if slices.ContainsFunc(manifest.Manifests, func(d specs.Descriptor) bool { return native(d.Platform) }) {
			return ""
		}
		return NoMatch
	}
	var config specs.Platform
	if body, ok := registry.Read(repository, fmt.Sprint("blobs/", manifest.Config.Digest)); !ok || json.Unmarshal(body, &config) != nil {
		return NoImage
	}
	wasm := config.Architecture == "wasm" || strings.HasPrefix(manifest.Config.MediaType, wasmConfigType)
	if native(&config) || config.Architecture == "" || (wasm && handler != "" && handler != "runc") {
		return ""
	}
	return ExecFormat
}
