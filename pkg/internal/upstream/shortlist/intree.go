package shortlist

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"
)

// surveyInTree declares what upstream's plugins read, except for the two that have stand-ins.
func (c *cycle) surveyInTree(ctx context.Context) {
	// These go by a node's pods, and so may refuse any one node.
	for _, plugin := range []string{names.NodeName, names.NodePorts, names.NodeResourcesFit, names.NodeVolumeLimits, names.VolumeRestrictions} {
		c.survey.Relate(plugin, Relation{Singular: func(fwk.NodeInfo) bool { return true }})
	}
	c.survey.Relate(names.NodeResourcesBalancedAllocation, Relation{})
	c.survey.Relate(names.ImageLocality, Relation{Images: c.images})
	if c.profile.filters(names.TaintToleration) && c.profile.filters(names.NodeUnschedulable) {
		c.survey.Relate(names.NodeUnschedulable, Relation{})
		c.survey.Relate(names.TaintToleration, Relation{Traits: []Trait{taints(klog.FromContext(ctx), c.pod.Spec.Tolerations)}})
	}
	if c.profile.filters(names.NodeAffinity) {
		own := ptr.Deref(c.pod.Spec.Affinity, v1.Affinity{}).NodeAffinity
		c.survey.Relate(names.NodeAffinity, Relation{Traits: slices.Concat(affinity(c.pod.Spec.NodeSelector, own), affinity(nil, c.profile.addedAffinity))})
	}
	if skipped := c.state.GetSkipFilterPlugins(); skipped.Has(names.VolumeBinding) {
		c.survey.Relate(names.VolumeBinding, Relation{})
	} else if traits, bound := c.boundVolumes(); bound {
		c.survey.Relate(names.VolumeBinding, Relation{Traits: traits})
		c.survey.Relate(names.VolumeZone, Relation{TopologyKeys: []string{
			v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion,
		}})
	}
	if c.state.GetSkipFilterPlugins().Has(names.DynamicResources) { // It scores only the pods that it filters.
		c.survey.Relate(names.DynamicResources, Relation{})
	}
}

// images yields the pod's images as ImageLocality looks for them.
func (c *cycle) images(yield func([]string) bool) {
	var all []string
	for _, containers := range [][]v1.Container{c.pod.Spec.InitContainers, c.pod.Spec.Containers} {
		for i := range containers {
			all = append(all, containers[i].Image)
		}
	}
	for i := range c.pod.Spec.Volumes {
		if image := c.pod.Spec.Volumes[i].Image; image != nil {
			all = append(all, image.Reference)
		}
	}
	for _, name := range all {
		if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
			name += ":latest"
		}
		if !yield([]string{name}) {
			return
		}
	}
}

// taints rules out the nodes whose taints or cordon keep a pod off, and counts the taints that it would rather avoid.
func taints(logger klog.Logger, tolerations []v1.Toleration) Trait {
	return Trait{"taints " + nameOf(&v1.PodSpec{Tolerations: tolerations}), func(node *v1.Node) (string, bool) {
		tolerated := func(taint *v1.Taint) bool {
			return corehelpers.TolerationsTolerateTaint(logger, tolerations, taint, utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators))
		}
		avoided := 0
		for _, taint := range node.Spec.Taints {
			if tolerated(&taint) {
				continue
			}
			if taint.Effect != v1.TaintEffectPreferNoSchedule {
				return "", false
			}
			avoided++
		}
		return strconv.Itoa(avoided), !node.Spec.Unschedulable || tolerated(&v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
	}}
}

// affinity rules out the nodes that a selector or the required terms do, and scores the preferred terms.
func affinity(selector map[string]string, terms *v1.NodeAffinity) []Trait {
	if len(selector) == 0 && terms == nil {
		return nil
	}
	pod := &v1.Pod{Spec: v1.PodSpec{NodeSelector: selector, Affinity: &v1.Affinity{NodeAffinity: terms}}}
	required := sync.OnceValue(func() nodeaffinity.RequiredNodeAffinity { return nodeaffinity.GetRequiredNodeAffinity(pod) })
	preferred := sync.OnceValues(func() (*nodeaffinity.PreferredSchedulingTerms, error) {
		return nodeaffinity.NewPreferredSchedulingTerms(ptr.Deref(terms, v1.NodeAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution)
	})
	return []Trait{{"affinity " + nameOf(&pod.Spec), func(node *v1.Node) (string, bool) {
		matches, _ := required().Match(node) // A term that cannot be read matches nothing.
		scorer, err := preferred()
		if !matches || err != nil {
			return "", false
		}
		return strconv.FormatInt(scorer.Score(node), 10), true
	}}}
}

// boundVolumes returns where the pod's volumes are, or false if one of its claims has none yet.
func (c *cycle) boundVolumes() (traits []Trait, bound bool) {
	if !c.profile.filters(names.VolumeBinding) { // Nothing has started the informers.
		return nil, false
	}
	core := c.SharedInformerFactory().Core().V1()
	for i := range c.pod.Spec.Volumes {
		name := claimName(c.pod, &c.pod.Spec.Volumes[i])
		if name == "" {
			continue
		}
		claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(c.pod.Namespace).Get(name)
		if err != nil || !metav1.HasAnnotation(claim.ObjectMeta, volumehelpers.AnnBindCompleted) {
			return nil, false
		}
		volume, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName)
		if err != nil {
			return nil, false
		}
		if where := volume.Spec.NodeAffinity; where != nil {
			traits = append(traits, affinity(nil, &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: where.Required})...)
		}
	}
	return traits, true
}

func claimName(pod *v1.Pod, volume *v1.Volume) string {
	if volume.Ephemeral != nil {
		return ephemeral.VolumeClaimName(pod, volume)
	}
	return ptr.Deref(volume.PersistentVolumeClaim, v1.PersistentVolumeClaimVolumeSource{}).ClaimName
}

func nameOf(spec *v1.PodSpec) string {
	encoded, _ := spec.Marshal() // It cannot fail.
	return string(encoded)
}
