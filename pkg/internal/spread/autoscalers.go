package spread

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// homedIndex is kinIndex for the pods that have a home.
const homedIndex = "berth.dev/homed"

func homedKinOf(pod *v1.Pod) (string, bool) {
	if !metav1.HasAnnotation(pod.ObjectMeta, apis.AnnotationHome) {
		return "", false
	}
	return kinOf(pod)
}

// SetAutoscalers says which run. A resolver that is never told, as a command's, goes by whether pods have homes.
func (r *Resolver) SetAutoscalers(found autoscaler.Found) {
	if former := r.autoscalers.Swap(&found); former != nil || found.Any() {
		r.version.Add(1)
		r.announce(func(*v1.Pod) bool { return true })
	}
}

// IsAutoscaled reports whether an autoscaler is taken to buy nodes for a pod.
func (r *Resolver) IsAutoscaled(pod *v1.Pod) bool {
	shown, _ := r.autoscales(pod, r.WorkloadOf(pod))
	return shown
}

// autoscales also reports whether the namespace asks for it.
func (r *Resolver) autoscales(pod *v1.Pod, w Workload) (shown, asked bool) {
	namespace, err := r.namespaces.Get(pod.Namespace)
	if err != nil {
		return false, false
	}
	owner, known := w.Object.(metav1.Object)
	label, found := namespace.Labels[apis.LabelAutoscale], r.autoscalers.Load()
	switch {
	case label == "disabled" || pod.Labels[apis.LabelAutoscale] == "disabled" || (known && owner.GetLabels()[apis.LabelAutoscale] == "disabled"):
		return false, false
	case label == "enabled":
		return true, true
	case found == nil:
		return r.kinHaveHomes(pod), false
	}
	return found.Any(), false
}

// showToAutoscalers leaves out a split by hostname, since no autoscaler can make a node of a given name.
func (r *Resolver) showToAutoscalers(pod *v1.Pod, g *Group) {
	shown, asked := r.autoscales(pod, g.Workload)
	if g.Autoscaled = shown && g.Rule.TopologyKey != v1.LabelHostname; !g.Autoscaled {
		return
	}
	if found := r.autoscalers.Load(); found != nil {
		g.Autoscalers = *found
	}
	if g.Rule.EvenAcross != "" {
		// More zones change the target. To find an autoscaler, as after an upgrade, must not move the pods of a split that is at rest.
		g.keepsZones, g.Zones = !asked && !r.kinHaveHomes(pod), home.Listed(pod, g.Rule.EvenAcross)
	}
}

func (r *Resolver) kinHaveHomes(pod *v1.Pod) bool {
	if home.IsGated(pod) || home.Of(pod).Key != "" {
		return true
	}
	name, _ := kinOf(pod)
	homed, _ := r.pods.GetIndexer().IndexKeys(homedIndex, name) // It fails only if there is no such index.
	return len(homed) > 0
}

// addsZones reports whether an autoscaler can give a domain the zones that it lacks.
func (g *Group) addsZones() bool {
	return g.Autoscaled && !g.keepsZones && g.Rule.EvenAcross != "" && g.Rule.EvenAcross != v1.LabelHostname
}
