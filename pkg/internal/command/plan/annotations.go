package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

var (
	spreadAnnotations = []string{apis.AnnotationSpreadOnto, apis.AnnotationSpreadKey, apis.AnnotationRebalance}
	podAnnotations    = append([]string{apis.AnnotationSkipPlatformCheck, apis.AnnotationSlot, apis.AnnotationConstrained}, spreadAnnotations...)
	// readWhole holds the kinds whose own spread annotations count, besides their template's.
	readWhole = []string{workload.Deployment, workload.StatefulSet, workload.ReplicaSet}
)

// idleAnnotations describes the annotations that look like Berth's and do nothing, which a cluster would not point out.
func idleAnnotations(w workload.Workload) []string {
	var notes []string
	all := labels.Merge(w.GetAnnotations(), w.PodMeta.Annotations)
	for key := range all {
		_, onPods := w.PodMeta.Annotations[key]
		spreads, why := slices.Contains(spreadAnnotations, key), ""
		switch {
		case !strings.HasPrefix(key, "berth.dev/"):
		case !slices.Contains(podAnnotations, key):
			why = "Berth reads none of that name there"
		case spreads && w.Kind == workload.DaemonSet:
			why = "a DaemonSet is never split"
		case !onPods && (!spreads || !slices.Contains(readWhole, w.Kind)):
			why = "it belongs on the pod template"
		case key == apis.AnnotationSpreadKey && !all.Has(apis.AnnotationSpreadOnto):
			why = "it needs " + apis.AnnotationSpreadOnto
		}
		if why != "" {
			notes = append(notes, fmt.Sprintf("%s: annotation %s has no effect: %s", w, key, why))
		}
	}
	return notes
}
