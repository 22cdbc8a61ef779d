package image

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry/cloud"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// Mismatch is an image that is not built for a node.
type Mismatch struct {
	Image Image
	Node  platform.Node
}

// Words implements reason.Reason.
func (m Mismatch) Words() reason.Words {
	return reason.Words{Verb: reason.Are, Problem: fmt.Sprintf("%s, but %s", m.Node, m.Image.BuiltFor()), Fix: m.fix()}
}

func (m Mismatch) fix() string {
	own, built := m.Node.Platform(), m.Image.Platforms
	switch {
	case m.Image.Source == Assumed:
		return "let Berth read it or add an override"
	case !built.Direct && platform.Of(built.Platforms()...).RunsOn(m.Node) && !slices.ContainsFunc(built.Platforms(), platform.Platform.IsWasm):
		return fmt.Sprintf("their runtime picks none of those from an index: add %s to it", own)
	}
	return fmt.Sprintf("build it for %s too, or add a node that it fits", own)
}

// MissingChild is an index whose entry for a node leads to nothing.
type MissingChild struct {
	Image string
	Node  platform.Node
}

// Words implements reason.Reason.
func (m MissingChild) Words() reason.Words {
	return reason.Words{
		Verb: reason.Are, Problem: fmt.Sprintf("%s, but the manifest that image %s lists for that is missing from its registry", m.Node, quote(m.Image)),
		Fix: "push or copy the image again, with all its platforms",
	}
}

// UnstatedEntry is an index that has a manifest for a node, in an entry that the node's runtime passes over.
type UnstatedEntry struct {
	Image string
	Node  platform.Node
}

// Words implements reason.Reason.
func (u UnstatedEntry) Words() reason.Words {
	return reason.Words{
		Verb: reason.Are, Problem: fmt.Sprintf("%s, but the index of image %s states no platform for the manifest that would fit", u.Node, quote(u.Image)),
		Fix: "push it again with a platform on every entry, or name the manifest by its digest",
	}
}

// UnfitCopy is a node that will not pull an image, because it holds one of that name which it cannot run.
type UnfitCopy struct {
	Image     string
	Platforms platform.Image
}

// Words implements reason.Reason.
func (u UnfitCopy) Words() reason.Words {
	return reason.Words{
		Verb: reason.Hold, Problem: fmt.Sprintf("an earlier image %s that is built only for %s", quote(u.Image), u.Platforms),
		Fix: "use a new tag, or imagePullPolicy: Always",
	}
}

// BadName is an image whose name no runtime can parse.
type BadName struct{ Image string }

// Words implements reason.Reason.
func (b BadName) Words() reason.Words {
	words := registry.InvalidName.Words()
	words.Problem = fmt.Sprintf("image %s cannot be pulled: %s", quote(b.Image), words.Problem)
	return words
}

// WasmIndex is an index that holds only Wasm.
type WasmIndex struct{ Image string }

// Words implements reason.Reason.
func (w WasmIndex) Words() reason.Words {
	return reason.Words{
		Problem: fmt.Sprintf("image %s is an index that holds only Wasm, from which containerd selects nothing", quote(w.Image)),
		Fix:     "publish a single manifest with --provenance=false, or name the Wasm manifest by its digest",
	}
}

// EmptyIndex is an index from which no runtime can pick anything.
type EmptyIndex struct{ Image string }

// Words implements reason.Reason.
func (e EmptyIndex) Words() reason.Words {
	return reason.Words{Problem: fmt.Sprintf("image %s is an index with no platform in it", quote(e.Image)), Fix: "push it again"}
}

// OnHold is a pod that waits, under onLookupFailure: Hold, for the images whose look-up failed.
type OnHold struct{ Failed Images }

// Words implements reason.Reason.
func (h OnHold) Words() reason.Words {
	return reason.Words{Problem: h.Failed.WhyUnknown() + "; onLookupFailure is Hold, so the pod waits"}
}

// NoRuntimeClass is a RuntimeClass that a pod names and the cluster lacks.
type NoRuntimeClass struct{ Name string }

// Words implements reason.Reason.
func (n NoRuntimeClass) Words() reason.Words {
	return reason.Words{Problem: fmt.Sprintf("RuntimeClass %q does not exist", n.Name), Fix: "create it"}
}

// WhyUnknown says why a look-up failed.
func (i Image) WhyUnknown() string {
	return fmt.Sprintf("the platforms of image %s are unknown: %s", quote(i.Name), i.explainFailure())
}

// cloudGrants holds the step that lets Berth read each cloud's registries.
var cloudGrants = map[cloud.Service]string{
	cloud.ECR:              "an IAM role with the policy AmazonEC2ContainerRegistryPullOnly",
	cloud.ArtifactRegistry: "the role roles/artifactregistry.reader",
	cloud.ACR:              "a workload identity with the role AcrPull",
}

// RefusedBy returns the cloud's service that denied access to the image, or "" if none did.
func (i Image) RefusedBy() cloud.Service {
	if i.Failure != registry.Unauthorized {
		return ""
	}
	ref, _ := registry.ParseReference(i.Name) // A registry was asked, so the name is valid.
	return cloud.ServiceAt(ref.Host())
}

func (i Image) explainFailure() string {
	words := i.Failure.Words()
	if service := i.RefusedBy(); service != "" {
		words.Fix += fmt.Sprintf(", or let Berth read %s: give its ServiceAccounts %s", service, cloudGrants[service])
	}
	return reason.Message(words)
}

// WhyUnknown says why each of these look-ups failed.
func (all Images) WhyUnknown() string {
	parts := make([]string, len(all))
	for i, image := range all {
		parts[i] = image.WhyUnknown()
	}
	return strings.Join(parts, "; ")
}

// BuiltFor completes a sentence about an image that does not fit.
func (i Image) BuiltFor() string {
	if at := slices.IndexFunc(i.Evidence, func(f evidence.Finding) bool { return f.Standing == evidence.Closed }); at >= 0 && !i.Known() {
		return fmt.Sprintf("image %s %s", quote(i.Name), i.Evidence[at])
	}
	if i.Source == Assumed {
		return fmt.Sprintf("image %s is unknown (%s) and assumed to be only for %s", quote(i.Name), string(i.Failure), i.Platforms)
	}
	return fmt.Sprintf("image %s is built only for %s", quote(i.Name), i.Platforms)
}

func quote(name string) string {
	return fmt.Sprintf("%.200q", name)
}
