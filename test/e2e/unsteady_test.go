package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// moves returns the PodMoves of a workload of the namespace, such as Deployment/web.
func (e *env) moves(workload string) []v1alpha1.PodMove {
	e.Helper()
	list := &v1alpha1.PodMoveList{}
	e.must(e.Objects.List(e.ctx, list, client.InNamespace(e.ns)))
	return slices.DeleteFunc(list.Items, func(m v1alpha1.PodMove) bool { return m.Spec.Workload != workload })
}

// expectMoves waits for a workload's PodMoves to be in these phases, as in "Running:1 Succeeded:2".
func (e *env) expectMoves(workload, want string) {
	e.Helper()
	e.until(func() error {
		phases := map[string]int{}
		for _, m := range e.moves(workload) {
			phases[string(m.Status.Phase)]++
		}
		return equal(format(phases), want)
	})
}

func TestEachMoveIsOnRecord(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.runInA(deployment("web", 2, multi))
	labelsBefore := e.pods("web")[0].Labels
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "1h")
	e.apply(policy("web", "a=50,b=50"))
	e.expectMoving("web", 2)
	old := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: e.moves("Deployment/web")[0].Spec.Pod.Name}}
	e.get(old)
	if owner := metav1.GetControllerOf(old); owner == nil || owner.Kind != "Deployment" || !maps.Equal(old.Labels, labelsBefore) {
		t.Errorf("the old pod has the owners %v and the labels %v", old.OwnerReferences, old.Labels)
	}

	// A new leader carries it on.
	e.restart()
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.expectMoves("Deployment/web", "Succeeded:1")
	e.must(equal(strings.Join(strings.Fields(e.kubectl("", "get", "podmoves", "--no-headers").stdout)[1:6], " "), "Deployment/web a b Edit Succeeded"))
	e.until(func() error { return equal(strings.Count(e.berth.Output(), `"A move has ended"`), 1) })
	e.until(func() error {
		return contains(e.kubectl("", "events", "--for=deployment/web").stdout, "Rebalanced", "Evicted pod "+old.Name)
	})

	// A back-off outlives its leader, and ends with its PodMove.
	failing := deployment("failing", 1, multi)
	failing.Spec.ProgressDeadlineSeconds = ptr.To[int32](2)
	had := e.runInA(failing)
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "1h")
	e.apply(policy("failing", "b=100"))
	e.expectMoves("Deployment/failing", "Undone:1")
	e.expectNothingLost("failing", had)
	e.restart()
	e.nudge()
	e.expectCondition("failing", "Balanced", "BackingOff", "progressDeadlineSeconds", "waiting until")
	e.expectMoves("Deployment/failing", "Undone:1")
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.edit(failing, func() { failing.Spec.ProgressDeadlineSeconds = nil })
	e.remove(&e.moves("Deployment/failing")[0])
	e.expectVerdict("failing", "b:1", "OnTarget")
}

func TestMovesOfWorkloadsThatAreNeverStill(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	grown, shrunk := deployment("grown", 2, multi), deployment("shrunk", 3, multi)
	e.runInA(deployment("sick", 4, multi), deployment("single", 1, multi), deployment("refusing", 1, multi))
	e.stuckMidMove(grown, shrunk)
	e.scale(grown, 3)
	e.scale(shrunk, 2)
	e.until(func() error { return equal(len(e.pods("grown")), 4) })
	e.expectMoves("Deployment/shrunk", "Running:1 Succeeded:1")

	sick := &e.pods("sick")[0]
	e.edit(sick, func() { sick.Annotations[kubelet.AnnotationFault] = kubelet.FaultCrash })
	e.expect("sick", zone, "Failing:1 a:3")
	refusing := budget("refusing", 0)
	refusing.Spec.MinAvailable, refusing.Spec.MaxUnavailable = nil, ptr.To(intstr.FromInt32(0))
	e.apply(budget("single", 1), budget("sick", 3), refusing)
	e.nudge()
	measured := map[string]func() testbed.Extremes{"sick": e.measure("sick", 0), "single": e.measure("single", 0), "grown": e.measure("grown", 0), "shrunk": e.measure("shrunk", 0)}
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.apply(policy("sick", "b=100"), policy("single", "b=100"), policy("refusing", "b=100"))
	for app, want := range map[string]struct{ pods, moves, fewest int }{"sick": {4, 4, 3}, "single": {1, 1, 1}, "grown": {3, 2, 2}, "shrunk": {2, 3, 2}} {
		e.expectVerdict(app, fmt.Sprint("b:", want.pods), "OnTarget")
		e.expectMoves("Deployment/"+app, fmt.Sprint("Succeeded:", want.moves))
		if got := measured[app](); got.FewestAvailable < want.fewest {
			t.Errorf("%s: %+v", app, got)
		}
	}
	e.expectCondition("refusing", "Balanced", "BlockedByBudget")
	e.expectMoves("Deployment/refusing", "")
}

func TestADrainOfAPodThatIsBeingMoved(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.apply(budget("guarded", 1))
	e.stuckMidMove(deployment("web", 1, multi), deployment("guarded", 1, multi))
	e.berth.Kill() // So that it is the drain that evicts them.
	e.expectExit(e.kubectl("", "drain", "a1", "--pod-selector=app=web", "--timeout=80s"), 0, "drained")
	e.expectExit(e.kubectl("", "drain", "a1", "--timeout=1s"), 1, "disruption budget")
	e.start()
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	for _, app := range []string{"web", "guarded"} {
		e.expectMoves("Deployment/"+app, "Succeeded:1")
		e.expect(app, zone, "b:1")
	}
}

// claim returns a bound claim and its volume, which any node can mount unless a zone is given.
func (e *env) claim(name, inZone string) {
	e.Helper()
	size, modes := v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}, []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	volume := &v1.PersistentVolume{ObjectMeta: named(e.ns + "-" + name), Spec: v1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/data"}},
	}}
	if inZone != "" {
		volume.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchExpressions: []v1.NodeSelectorRequirement{{Key: zone, Operator: v1.NodeSelectorOpIn, Values: []string{inZone}}},
		}}}}
	}
	e.apply(volume, &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       v1.PersistentVolumeClaimSpec{AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}, VolumeName: volume.Name},
	})
}

func TestWhatAPolicyOpensAndWhatCannotWork(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...)
	registry := e.registry(images.Open)
	image, _ := registry.Push("app:1", images.Index("linux/amd64"))
	e.start()
	for name, inZone := range map[string]string{"shared": "", "data-db-0": "a", "data-db-1": "", "data-db-2": ""} {
		e.claim(name, inZone)
	}
	db := statefulSet("db", 3, multi)
	db.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: v1.PersistentVolumeClaimSpec{
		AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}, Resources: v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}},
	}}}
	mistyped, meshed := deployment("mistyped", 1, multi), replicaSet("meshed", 2, spec("volumes: [{name: istio-data, emptyDir: {}}]"))
	mistyped.Annotations = map[string]string{apis.AnnotationRebalance: "off"}
	had := e.runInA(db, mistyped, meshed, deployment("scratch", 1, multi, spec("volumes: [{name: scratch, emptyDir: {}}]")),
		deployment("disk", 1, multi, spec("volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]")), recreating(deployment("outage", 3, image)))
	e.expect("db", zone, "a:3")
	e.edit(meshed, func() { meshed.Spec.Template.Spec.Volumes = nil }) // Its pods now have a volume that the template lacks, as after an injection.
	registry.SetFault(images.Fail(http.StatusInternalServerError))

	for app := range had {
		if app != "outage" {
			e.apply(policy(app, "b=100"))
		}
	}
	e.expectVerdict("meshed", "b:2", "OnTarget")
	e.expectCondition("mistyped", "Balanced", "RebalanceOff", `"off"`)
	e.expectEvents("UnknownAnnotationValue", 1, `the only known value is "never"`)
	e.expectCondition("disk", "Balanced", "NotMovable", "PersistentVolumeClaim shared")
	e.expectCondition("scratch", "Balanced", "NotMovable", "rebalance.discardEmptyDirs")
	e.expectCondition("db", "Balanced", "NotMovable", "rebalance.statefulSets")

	measured := e.measure("db", 0)
	e.apply(policy("scratch", "b=100", "rebalance: {discardEmptyDirs: true}"), policy("db", "b=100", "rebalance: {statefulSets: true, maxUnavailable: 3}"))
	e.expectVerdict("scratch", "b:1", "OnTarget")
	e.expectMoves("StatefulSet/db", "Succeeded:2")
	e.expectVerdict("db", "b:2", "NoRoom")
	e.must(equal(measured().FewestAvailable, 2))

	e.restart() // The registry's last good answer is too old for an eviction.
	e.apply(policy("outage", "b=100"))
	e.expectCondition("outage", "Balanced", "NotMovable", "does not answer")
	for _, app := range []string{"mistyped", "disk", "outage"} {
		e.expectNothingLost(app, had)
	}
}

func TestAnUpgradeInMidMoveLosesNoPod(t *testing.T) {
	e := setupAlone(t)
	dir, program := e.release(lastRelease)
	manifest, err := os.ReadFile(filepath.Join(dir, "manifests/install.yaml"))
	e.must(errors.Join(err, e.InstallFrom(e.ctx, manifest)))
	e.UseBerth(program)
	e.apply(zoned("a1")[0], zoned("b1")[0])
	e.start()
	e.stuckMidMove(deployment("web", 2, multi))
	measured := e.measure("web", 0)
	e.berth.Kill()

	// With the new program and the old CRDs, it is undone and no other begins.
	e.UseBerth(options.Berth)
	e.must(e.Install(e.ctx))
	e.expectExit(e.kubectl("", "delete", "crd", "podmoves.berth.dev"), 0)
	e.start()
	e.expectCondition("web", "Balanced", "BackingOff", "its PodMove cannot be stored")
	e.until(func() error {
		return equal(e.kubectl("", "get", "pods", "-l", "!pod-template-hash", "-o", "name").stdout, "")
	})
	e.expect("web", zone, "a:2")

	e.must(e.Install(e.ctx))
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.expectVerdict("web", "b:2", "OnTarget")
	e.must(equal(measured().FewestAvailable, 2))
}
