package admission

import (
	"cmp"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

var onDisks = requiring(in("disk", "ssd"), in("disk", "nvme"))

// creation is a new object, and the terms and the warning that it must get.
type creation struct {
	object        workload.Workload
	want, warning string
}

// expectAll also checks that a second call changes nothing.
func (w *webhook) expectAll(cases map[string]creation) {
	for name, tc := range cases {
		w.TB.(*testing.T).Run(name, func(t *testing.T) {
			w := w.in(t)
			admitted := w.create(tc.object)
			w.expect(admitted, tc.want)
			w.expectWarning(tc.warning)
			w.expectSameTemplate(admitted, w.create(admitted))
		})
	}
}

func TestConstrain(t *testing.T) {
	off := map[string]string{apis.LabelConstrain: disabled}
	w := start(t, node("amd", "linux", "amd64"),
		build(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "off-1"}}, "", ownedBy("apps/v1", "Deployment", "off")).Object,
		build(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "off", Labels: off}}, "").Object,
		build(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "nightly-1"}}, "", ownedBy("batch/v1", "CronJob", "nightly")).Object,
		build(&batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly", Labels: off}}, "").Object)
	w.registry.Push("mixed:1", images.Index("linux/amd64", "linux/arm64", "windows/amd64"))
	torn, _ := w.registry.Push("torn:1", images.IndexOf(images.Single("linux/amd64").As("linux/amd64"), images.Single("linux/arm64").As("linux/arm64").Gone()))
	w.expectAll(map[string]creation{
		"a missing child":          {object: pod(torn), want: linuxAMD64},
		"one platform":             {object: pod(amd64Only), want: linuxAMD64},
		"more than the cluster's":  {object: pod(multi), want: linuxAll},
		"a sidecar":                {object: pod(multi, beside(arm64Only)), want: linuxARM64},
		"a placeholder":            {object: pod(multi, beside("auto")), want: linuxAll},
		"two systems":              {object: pod("registry.test/mixed:1"), want: "os=linux,arch=amd64|arm64 or os=windows,arch=amd64"},
		"the user's terms":         {object: pod(amd64Only, onDisks), want: "disk=ssd," + linuxAMD64 + " or disk=nvme," + linuxAMD64},
		"an unknown image":         {object: pod(unreadable, beside(arm64Only)), want: linuxARM64, warning: "are unknown"},
		"nothing in common":        {object: pod(amd64Only, beside(arm64Only)), warning: "no platform can run all the images"},
		"a selector that excludes": {object: pod(amd64Only, spec("nodeSelector: {kubernetes.io/arch: arm64}")), want: linuxAMD64, warning: "rules out"},
		"a node that does not fit": {object: pod(arm64Only, spec("nodeName: amd")), warning: `"amd" is linux/amd64 and cannot run`},
		"a node that is not there": {object: pod(arm64Only, spec("nodeName: gone"))},
		"Wasm":                     {object: pod(wasm)},
		"a DaemonSet":              {object: daemonSet(amd64Only), want: linuxAMD64},
		"a DaemonSet's pod":        {object: pod(amd64Only, ownedBy("apps/v1", "DaemonSet", "agent"))},
		"a mirror pod":             {object: pod(amd64Only, annotated(v1.MirrorPodAnnotationKey, "x"))},
		"a ReplicaSet":             {object: build(&appsv1.ReplicaSet{}, amd64Only)},
		"a pod that opts out":      {object: pod(amd64Only, labelled(apis.LabelConstrain, disabled))},
		"its Deployment opts out":  {object: pod(amd64Only, ownedBy("apps/v1", "ReplicaSet", "off-1"))},
		"its CronJob opts out":     {object: pod(amd64Only, ownedBy("batch/v1", "Job", "nightly-1"))},
		"its owner is gone":        {object: pod(amd64Only, ownedBy("apps/v1", "StatefulSet", "gone")), want: linuxAMD64},
	})
}

func TestOnlyThePodsOSFits(t *testing.T) {
	w := start(t, node("qemu", "linux", "arm64", "linux/amd64"), node("linux", "linux", "amd64"))
	w.registry.Push("mixed:1", images.Index("linux/amd64", "linux/arm64", "windows/amd64"))
	const mixed, windowsAMD64 = "registry.test/mixed:1", "os=windows,arch=amd64"
	field, label := spec("os: {name: windows}"), labelled(v1.LabelOSStable, "linux")
	w.expectAll(map[string]creation{
		"spec.os":               {object: pod(mixed, field), want: windowsAMD64},
		"the label":             {object: daemonSet(mixed, label), want: "os=linux,arch=amd64|arm64"},
		"an unknown image":      {object: pod(unreadable, field), want: "os=windows", warning: "are unknown"},
		"an image that is free": {object: pod(wasm, label), want: "os=linux"},
		"a skipped image":       {object: pod(multi, field, annotated(apis.AnnotationSkipPlatformCheck, "*")), want: "os=windows"},
		"another OS's image":    {object: pod(amd64Only, field), want: "os=windows", warning: `asks for the OS "windows"`},
		"the two differ":        {object: pod(mixed, field, label), want: "os=windows,os=linux", warning: "no kubelet accepts"},
		"another OS's selector": {object: pod(wasm, field, spec("nodeSelector: {kubernetes.io/os: linux}")), want: "os=windows", warning: "can run on (windows)"},
		"another OS's node":     {object: pod(mixed, field, spec("nodeName: linux")), warning: "cannot run the pod"},
	})
	down, stored := inOutage(t), w.create(daemonSet(mixed))
	down.expect(down.update(stored, edited(stored, field)), windowsAMD64)
}

func TestJeopardyRoutePrefersASelector(t *testing.T) {
	w := start(t)
	w.route = jeopardyRoute
	lone := w.create(build(&batchv1.CronJob{}, amd64Only))
	w.expect(lone, "os=linux")
	several := w.update(lone, edited(lone, running(multi)))
	w.expect(several, linuxAll)
	if got := fmt.Sprint(lone.PodSpec.NodeSelector, several.PodSpec.NodeSelector); got != "map[kubernetes.io/arch:amd64] map[]" {
		t.Errorf("the selectors are %s", got)
	}
}

func TestUpdatesCauseNoRollout(t *testing.T) {
	w, down := start(t), inOutage(t)
	file := daemonSet(amd64Only, onDisks)
	stored := w.create(file)
	for _, replica := range []*webhook{w, down} {
		replica.expectSameTemplate(stored, replica.update(stored, file))
		replica.expectSameTemplate(stored, replica.update(stored, stored))
		replica.expectSameTemplate(file, replica.update(file, file)) // It is older than the namespace's label.
	}
	down.expect(down.update(stored, edited(file, restarted)), "disk=ssd,"+linuxAMD64+" or disk=nvme,"+linuxAMD64)
	down.expect(down.update(stored, edited(stored, running(multi))), "disk=ssd or disk=nvme")
	w.expect(w.update(stored, edited(stored, running(multi))), "disk=ssd,"+linuxAll+" or disk=nvme,"+linuxAll)
	w.expect(w.update(stored, edited(stored, labelled(apis.LabelConstrain, disabled))), "disk=ssd or disk=nvme")
}

func TestImmutableObjectsKeepTheirConstraint(t *testing.T) {
	w := start(t)
	for _, file := range []workload.Workload{pod(amd64Only), build(&batchv1.Job{}, amd64Only)} {
		stored := w.create(file)
		w.expect(w.update(stored, file), linuxAMD64)
		w.expect(w.update(stored, edited(stored, running(multi))), linuxAMD64)
	}
}

func TestAConstraintThatIsAppliedBecomesTheUsers(t *testing.T) {
	w := start(t)
	w.route, w.manager = jeopardyRoute, "kubectl"
	stored := w.create(daemonSet(amd64Only))
	file := daemonSet(multi, spec("nodeSelector: {kubernetes.io/arch: amd64}"))
	for name, applied := range map[string]edit{
		"client-side": func(w workload.Workload) {
			w.SetAnnotations(map[string]string{v1.LastAppliedConfigAnnotation: string(raw(file.Object).Raw)})
		},
		"server-side": managedBy("kubectl", metav1.ManagedFieldsOperationApply, `{"f:spec": {"f:template": {"f:spec": {"f:nodeSelector": {}}}}}`),
	} {
		if got := w.update(stored, edited(stored, running(multi), applied)).PodSpec.NodeSelector; got[v1.LabelArchStable] != "amd64" {
			t.Errorf("%s: the selector is %v", name, got)
		}
	}
}

func TestOptions(t *testing.T) {
	w := start(t, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "spin"}})
	added := func(object workload.Workload) string {
		spec := w.create(object).PodSpec
		text := ptr.Deref(spec.RuntimeClassName, "")
		for _, toleration := range spec.Tolerations {
			text += cmp.Or(toleration.Value, "any") + ";"
		}
		return text
	}
	if got := added(pod(multi)) + added(pod(wasm)); got != "" {
		t.Errorf("with no option it added %q", got)
	}
	w.TolerateArchTaints, w.WasmRuntimeClass = true, "spin"
	for want, object := range map[string]workload.Workload{
		"amd64;arm;arm64;": pod(multi),
		"":                 pod(multi, beside(unreadable)),
		"spinany;":         pod(wasm),
		"ownany;":          pod(wasm, spec("runtimeClassName: own")),
	} {
		if got := added(object); got != want {
			t.Errorf("added %q, want %q", got, want)
		}
	}
	w.WasmRuntimeClass = "absent"
	if got := added(pod(wasm)); got != "any;" {
		t.Errorf("added %q", got)
	}
	w.expectWarning(`"absent", does not exist`)
}
