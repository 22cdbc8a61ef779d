package image

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// Informed returns a pod's images with what nodes have shown of them by now. It does not wait. A nil ledger knows nothing.
func (all Images) Informed(ledger *evidence.Ledger, pod *v1.Pod) Images {
	informed, shared := all, true
	for i := range all {
		image := &all[i]
		if image.Source == Skipped || ledger == nil {
			continue
		}
		if image.Source == Unknown || image.Source == Assumed {
			ledger.Follow(evidence.Key{Namespace: pod.Namespace, Image: image.Name})
		}
		findings := ledger.Of(pod, image.Name, image.Digest)
		if slices.Equal(findings, image.Evidence) {
			continue
		}
		if shared {
			informed, shared = slices.Clone(all), false
		}
		if image = &informed[i]; image.belies(findings) {
			image.Source, image.Platforms, image.versions = Mislabelled, platform.Of(), nil
		}
		image.Evidence = findings
	}
	return informed
}

// belies reports whether a single manifest has failed on the very platform that it states, and so may be for any other.
func (i Image) belies(findings evidence.Findings) bool {
	if i.Source != FromRegistry || !i.Platforms.Direct || i.Volume || len(i.Platforms.Entries) != 1 {
		return false
	}
	failed := findings.On(i.Platforms.Entries[0].Platform.String())
	return failed.Standing == evidence.Closed && failed.Reason != v1alpha1.NoMatchingManifest
}

// On returns what nodes of a kind have shown of the image.
func (i Image) On(node platform.Node) evidence.Finding {
	if len(i.Evidence) == 0 {
		return evidence.Finding{}
	}
	return i.Evidence.On(evidence.PlatformOfKind(node))
}

// Restricts reports whether some node may be refused for the image.
func (i Image) Restricts() bool {
	return i.Known() || i.Source == Assumed || i.Evidence.Has(evidence.Closed)
}

// Proven reports whether the image is known to run on a kind of node.
func (i Image) Proven(node platform.Node) bool {
	standing := i.On(node).Standing
	return standing == evidence.Runs || (standing == "" && i.Known() && i.Fits(node))
}

// Proven reports whether all the images are known to run on a kind of node.
func (all Images) Proven(node platform.Node) bool {
	return !slices.ContainsFunc(all, func(image Image) bool { return !image.Proven(node) })
}

// Learnt returns a sentence for each thing that nodes have shown of the images, or only for some standings.
func (all Images) Learnt(only ...evidence.Standing) []string {
	var sentences []string
	for _, image := range all {
		for _, finding := range image.Evidence {
			if len(only) == 0 || slices.Contains(only, finding.Standing) {
				sentences = append(sentences, fmt.Sprintf("image %s %s", quote(image.Name), finding))
			}
		}
	}
	return sentences
}

// unread reports whether only a node can tell where the image runs.
func (i Image) unread() bool {
	return (i.Source == Unknown || i.Source == Mislabelled) && !i.Volume
}

// InDoubt reports whether there may be a platform that has to be tried.
func (all Images) InDoubt() bool {
	return slices.ContainsFunc(all, func(image Image) bool {
		return !image.lastResort && (image.unread() || image.Evidence.Has(evidence.Doubted) || image.Evidence.Has(evidence.Suspected))
	})
}

// Doubt is what speaks against a platform that is not closed.
type Doubt struct {
	// Untried counts the images that are unknown, and have not been tried there.
	Untried int
	// Failed is true if one has failed there, and Suspected if a pod of the same controller may have, just now.
	Failed, Suspected bool
}

// Doubt returns what speaks against a kind of node, which is zero if nothing does.
func (all Images) Doubt(node platform.Node) Doubt {
	var d Doubt
	for _, image := range all {
		switch standing := image.On(node).Standing; {
		case standing == evidence.Runs:
		case standing != "":
			d.Failed, d.Suspected = true, d.Suspected || standing == evidence.Suspected
		case image.unread():
			d.Untried++
		}
	}
	return d
}

// plausibleNodes returns a node for each platform that might run the image: those that it states, and wherever it has
// run. For one that states none, the two usual platforms stand in.
func (i Image) plausibleNodes() []platform.Node {
	nodes := i.Platforms.PlausibleNodes()
	var names []string
	if len(nodes) == 0 && i.Evidence.Has(evidence.Closed) {
		names = []string{"linux/amd64", "linux/arm64"}
	}
	for _, finding := range i.Evidence {
		names = append(names, finding.Platform)
	}
	for _, name := range names {
		if p, err := platform.Parse(name); err == nil {
			nodes = append(nodes, platform.NodeFor(p))
		}
	}
	return nodes
}

// FailedThere is a platform that a node's evidence has closed to an image.
type FailedThere struct {
	Image   string
	Finding evidence.Finding
}

// Words implements reason.Reason.
func (f FailedThere) Words() reason.Words {
	return reason.Words{
		Verb:    reason.Are,
		Problem: fmt.Sprintf("%.100s, where image %s has failed: %s", f.Finding.Platform, quote(f.Image), f.Finding.Witness()),
		Fix:     fmt.Sprintf("build it for %.100s; if this tag is mended, kubectl delete imageevidence %s", f.Finding.Platform, evidence.Name(f.Image)),
	}
}
