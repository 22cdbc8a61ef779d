package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// platformLabels are all that the webhook requires of labels, because they are all that nearly every node has.
var platformLabels = []string{v1.LabelOSStable, v1.LabelArchStable}

// maxNamingTerms keeps a pod small. A term can name only one node.
const maxNamingTerms = 200

// commonGround starts a record with the platforms that suit every image, and returns a test for the exceptions among nodes.
// While a registry is down, what was known of the same images at an earlier admission stands in for its answer.
func commonGround(c *change, images image.Images, earlier *record) (*record, func(*v1.Node) bool) {
	r, present := &record{}, sets.New[string]()
	for _, img := range images {
		if img.Source != image.Skipped {
			present.Insert(img.Name)
		}
	}
	remembered := sets.New[string]()
	if present.HasAll(earlier.Images...) {
		remembered.Insert(earlier.Images...)
	}
	heeded, standing := slices.Clone(images), false
	for i, img := range images {
		standsIn := img.Failure != "" && remembered.Has(img.Name)
		if (img.Known() || standsIn) && !slices.Contains(r.Images, img.Name) {
			r.Images = append(r.Images, img.Name)
		}
		if standsIn {
			heeded[i].Platforms = platform.Of() // The record is better than what assumePlatforms says.
			standing = true
		}
	}
	common, restricted := heeded.Common()
	var recalled []platform.Platform
	if standing {
		recalled = slices.DeleteFunc(earlier.platforms(), func(p platform.Platform) bool {
			return restricted && !slices.Contains(common, p) && !slices.Contains(common, platform.Platform{OS: p.OS})
		})
	}
	if len(recalled) > 0 {
		common = recalled
	}
	r.Platforms = namesOf(common)
	if restricted && len(common) == 0 {
		c.warn("%s", whyNowhere(heeded))
	}
	fits := heeded.Fitting()
	if len(recalled) == 0 {
		return r, fits
	}
	// The record does not say whether an image is an index, from which a node that emulates would pick nothing.
	return r, func(node *v1.Node) bool {
		if image.IsOddlyLabelled(node) {
			return fits(node) && platform.Of(recalled...).RunsOn(platform.NodeOf(node))
		}
		return fits(node) && slices.Contains(earlier.Nodes, node.Name)
	}
}

// namesOf leaves out an OS with no architecture, which the pod asks for and so need not be remembered.
func namesOf(platforms []platform.Platform) []string {
	var names []string
	for _, p := range platforms {
		if p.Arch != "" {
			names = append(names, p.String())
		}
	}
	return names
}

func whyNowhere(images image.Images) string {
	switch why, systems := images.Unrunnable(), images.Systems(); {
	case why != nil:
		return reason.Message(why)
	case len(systems) > 1:
		return fmt.Sprintf("spec.os is %q and the label %s is %q, so no kubelet accepts the pod", systems[0], v1.LabelOSStable, systems[1])
	case len(systems) == 1:
		return fmt.Sprintf("the pod asks for the OS %q, on which no platform can run all the images: %s", systems[0], images.Summary())
	}
	return "no platform can run all the images, so none was required: " + images.Summary()
}

// platforms returns those of the record's platforms that exist, each once. They are few, however long a hand-made list is.
func (r *record) platforms() []platform.Platform {
	var known []platform.Platform
	for _, text := range r.Platforms {
		parsed, err := platform.Parse(text)
		if p := (platform.Platform{OS: parsed.OS, Arch: parsed.Arch}); err == nil && !slices.Contains(known, p) {
			known = append(known, p)
		}
	}
	return known
}

// architectures returns the record's architectures by OS, and all of them.
func (r *record) architectures() (map[string][]string, []string) {
	byOS := map[string][]string{}
	var all []string
	for _, p := range r.Platforms {
		os, arch, _ := strings.Cut(p, "/")
		byOS[os], all = append(byOS[os], arch), append(all, arch)
	}
	slices.Sort(all)
	return byOS, slices.Compact(all)
}

// require turns the platforms into requirements on labels. Systems with different architectures become
// separate alternatives: one pair of lists would also admit mixtures that no image supports.
// With no platforms, what remains is the systems that the pod asks for.
func (r *record) require(spec *v1.PodSpec, systems []string, preferSelector bool) {
	byOS, all := r.architectures()
	if len(all) == 0 && len(systems) > 0 {
		r.Affinity = [][]v1.NodeSelectorRequirement{nil}
		for _, os := range systems {
			r.Affinity[0] = append(r.Affinity[0], in(v1.LabelOSStable, os))
		}
	}
	if _, chosen := spec.NodeSelector[v1.LabelArchStable]; preferSelector && len(all) == 1 && !chosen {
		r.NodeSelector = map[string]string{v1.LabelArchStable: all[0]}
	}
	for _, os := range slices.Sorted(maps.Keys(byOS)) {
		if i := slices.IndexFunc(r.Affinity, func(a []v1.NodeSelectorRequirement) bool { return slices.Equal(a[1].Values, byOS[os]) }); i >= 0 {
			r.Affinity[i][0].Values = append(r.Affinity[i][0].Values, os)
			continue
		}
		r.Affinity = append(r.Affinity, []v1.NodeSelectorRequirement{in(v1.LabelOSStable, os), in(v1.LabelArchStable, byOS[os]...)})
	}
	if r.NodeSelector != nil {
		r.Affinity[0] = r.Affinity[0][:1]
	}
}

// leaveOpen adds alternatives for the nodes that fit although their labels do not say so. It adds none that a
// nodeSelector would defeat, and warns if that leaves the pod nothing.
func (r *record) leaveOpen(c *change, exceptions []*v1.Node, fits func(*v1.Node) bool) {
	if len(r.Affinity) == 0 {
		return
	}
	selector := labels.Merge(c.PodSpec.NodeSelector, r.NodeSelector)
	maps.DeleteFunc(selector, func(key, _ string) bool { return !slices.Contains(platformLabels, key) })
	selected := selector.AsSelectorPreValidated()
	open := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: r.narrow(v1.NodeSelectorTerm{})})
	reachable := slices.ContainsFunc(r.Affinity, func(added []v1.NodeSelectorRequirement) bool {
		return !slices.ContainsFunc(added, func(req v1.NodeSelectorRequirement) bool {
			return selector.Has(req.Key) && !slices.Contains(req.Values, selector[req.Key])
		})
	})
	for _, node := range exceptions {
		if already, _ := open.Match(node); already || !selected.Matches(labels.Set(node.Labels)) || !fits(node) {
			continue
		}
		reachable = true
		if !image.IsOddlyLabelled(node) {
			r.Nodes = append(r.Nodes, node.Name)
			continue
		}
		added := labelledAs(node)
		if len(r.Affinity) < maxAlternatives && !slices.ContainsFunc(r.Affinity, func(a []v1.NodeSelectorRequirement) bool { return slices.EqualFunc(a, added, sameRequirement) }) {
			r.Affinity = append(r.Affinity, added)
		}
	}
	if most := maxNamingTerms / max(len(workload.RequiredTerms(c.PodSpec)), 1); len(r.Nodes) > most {
		c.warn("only %d of the %d nodes that could emulate the images were left open, since each takes terms of its own", most, len(r.Nodes))
		r.Nodes = r.Nodes[:most]
	}
	if !reachable {
		c.warn("nodeSelector rules out every platform that the pod can run on (%s), so it will stay Pending",
			cmp.Or(strings.Join(r.Platforms, ", "), r.Affinity[0][0].Values[0]))
	}
}

// labelledAs requires the platform labels that a node has, and the absence of those that it lacks.
func labelledAs(node *v1.Node) []v1.NodeSelectorRequirement {
	var requirements []v1.NodeSelectorRequirement
	for _, key := range platformLabels {
		if value, ok := node.Labels[key]; ok {
			requirements = append(requirements, in(key, value))
		} else {
			requirements = append(requirements, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpDoesNotExist})
		}
	}
	return requirements
}
