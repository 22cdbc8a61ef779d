package image

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

// Report is an image as the command line shows it. Its JSON form is a public interface.
type Report struct {
	Image     string   `json:"image"`
	Digest    string   `json:"digest,omitempty"`
	Platforms []string `json:"platforms"`
	Source    Source   `json:"source"`
	// Index is true if a node's runtime has to select one of the platforms.
	Index bool `json:"index"`
	// Missing holds those of the platforms whose manifest was asked for and is not in the registry.
	Missing []string `json:"missing,omitempty"`
	// Failure is one of a fixed set of words, and Error explains it.
	Failure registry.Failure `json:"failure,omitempty"`
	Error   string           `json:"error,omitempty"`
	// Evidence is what nodes have shown. It prevails over Platforms.
	Evidence evidence.Findings `json:"evidence,omitempty"`
}

// Report returns a report on each image.
func (all Images) Report() []Report {
	reports := make([]Report, len(all))
	for i, image := range all {
		reports[i] = Report{Image: image.Name, Digest: image.Digest, Platforms: []string{}, Source: image.Source, Failure: image.Failure, Error: image.explainFailure()}
		reports[i].Index, reports[i].Evidence = !image.Platforms.Direct, image.Evidence
		for _, p := range image.Platforms.Missing() {
			reports[i].Missing = append(reports[i].Missing, p.String())
		}
		if image.Known() || image.Source == Assumed {
			for _, p := range image.Platforms.Platforms() {
				reports[i].Platforms = append(reports[i].Platforms, p.String())
			}
		}
	}
	return reports
}

// String says in a few words what is known of the image.
func (r Report) String() string {
	parts := []string{r.stated()}
	for _, finding := range r.Evidence {
		parts = append(parts, finding.String())
	}
	return strings.Join(parts, "; ")
}

func (r Report) stated() string {
	platforms := strings.Join(r.Platforms, ", ")
	switch r.Source {
	case FromOverride:
		return platforms + " (by an override)"
	case Assumed:
		return "assumed to be " + platforms + ": " + r.Error
	case Unknown:
		return "unknown: " + r.Error
	case Mislabelled:
		return "not what its registry says"
	case Preloaded:
		return "not looked up: its pull policy is Never"
	case Skipped:
		return "not checked, as the pod's annotation asks"
	case FromRegistry:
	}
	if platforms == "" {
		return "none"
	}
	if len(r.Missing) > 0 {
		return platforms + " (the registry lacks the manifest for " + strings.Join(r.Missing, ", ") + ")"
	}
	if r.Index && !slices.ContainsFunc(r.Platforms, func(p string) bool { return !strings.HasSuffix(p, "/wasm") }) {
		return platforms + " (in an index, from which containerd selects nothing)"
	}
	return platforms
}
