package status_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/plan"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// keysRead returns all of Berth's own labels and annotations, and those of others that it reads.
func keysRead(t testing.TB) []string {
	source, err := os.ReadFile("../../../apis/names.go")
	f.Must(t, err)
	keys := []string{v1.PodDeletionCost, v1.LabelArchStable, v1.LabelOSStable, v1.LabelWindowsBuild, "pod-template-hash", "karpenter.sh/do-not-disrupt", move.SafeToEvictVolumes}
	for _, match := range regexp.MustCompile(`= "([\w.]+/[\w-]+)"`).FindAllSubmatch(source, -1) {
		keys = append(keys, string(match[1]))
	}
	return keys
}

func mark(object metav1.Object, keys []string, text string) {
	set := labels.Set{}
	for _, key := range keys {
		set[key] = text
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), set))
	if len(validation.IsValidLabelValue(text)) == 0 {
		object.SetLabels(labels.Merge(object.GetLabels(), set))
	}
}

func printed(answer interface{ Print(*render.Printer) }) string {
	var out strings.Builder
	answer.Print(render.NewPrinter(&out))
	return out.String()
}

// FuzzMetadata puts a text under every key on one workload, one node and one namespace. A neighbour must be counted and placed as ever.
func FuzzMetadata(fuzz *testing.F) {
	keys := keysRead(fuzz)
	property.Seed(fuzz, "7", "a=7,b=3", "linux/arm/v7,windows/amd64:10.0.17763", "topology.kubernetes.io/zone=a,rack=1", "2026-01-01T00:00:00Z", "*",
		`{"victim": "Pod-odd", "replicaSet": "odd", "replicaSetUID": "1", "hash": "1", "to": "b", "replicas": 2, "since": "2026-01-01T00:00:00Z", "peers": []}`)
	fuzz.Fuzz(func(t *testing.T, text string) {
		odd, web, node := f.Deployment("odd", 2, f.Multi), f.Deployment("web", 2, f.Multi), f.Node("c1")
		mark(odd, keys, text)
		mark(&odd.Spec.Template, keys, text)
		others := append(f.Running(odd, "a1", "c1"), node, f.Namespace("odd"), f.Pod("odd", f.Multi, f.On("a1")))
		for _, object := range others {
			mark(object.(metav1.Object), keys, text)
		}
		cluster := f.Cluster(f.Nodes("a1", "b1"), others, f.Running(web, "a1", "b1"), f.Objects{f.Policy("web", "a=50", "b=50"), f.Policy("odd", "a=20", "c=80")})
		const onTarget = "(policy web): OnTarget"
		f.Expect(t, printed(status.Run(f.Context(t), f.Open(t, cluster), cluster, live.Installation{})), onTarget)
		result, err := plan.Run(f.Context(t), plan.Input{
			Cluster: cluster, Config: f.Config(t), Progress: f.NoProgress, Manifests: []manifest.Object{{Object: odd.DeepCopy()}, {Object: web.DeepCopy()}},
		})
		f.Must(t, err)
		f.Expect(t, printed(result), onTarget)
	})
}

// FuzzHubMetadata does the same to one workload of a hub, and to the report on another's binding.
func FuzzHubMetadata(fuzz *testing.F) {
	keys := keysRead(fuzz)
	property.Seed(fuzz, "a=7,b=3", `{"domains": [{"value": "a", "actual": -100}]}`,
		`{"name": "Pods/odd", "reason": "OnTarget", "outside": 1, "pending": 1, "domains": [{"value": "a", "actual": 1, "target": 2}], "clusters": [{"name": "a", "actual": 1, "target": 2}]}`)
	fuzz.Fuzz(func(t *testing.T, text string) {
		odd, forged, web := f.Deployment("odd", 2, f.Multi), ft.Selected(f.Deployment("forged", 2, f.Multi)), ft.Selected(f.Deployment("web", 2, f.Multi))
		mark(odd, keys, text)
		even := clusters.Counts{"a": 1, "b": 1}
		binding := ft.Binding(forged, even, nil)
		binding.Annotations[apis.AnnotationSplitStatus] = text
		hub := ft.Hub(nil, ft.Policy("a=50", "b=50"), odd, forged, binding, web, ft.Binding(web, even, nil))
		f.Expect(t, printed(status.OnHub(hub, live.Installation{})), "Deployment/web in default, by kubernetes.io/metadata.name (policy shop): OnTarget")
	})
}
