package admission

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestWindowsBuildsUnderOtherIsolation(t *testing.T) {
	host := node("win", "windows", "amd64")
	host.Labels[v1.LabelWindowsBuild] = "10.0.20348"
	w := start(t, host)
	older, _ := w.registry.Push("older:1", images.Single("windows/amd64:10.0.17763.1"))
	own, _ := w.registry.Push("own:1", images.Single("windows/amd64:10.0.20348.1"))
	hostProcess, inClass, named := spec("securityContext: {windowsOptions: {hostProcess: true}}"), spec("runtimeClassName: vm"), spec("nodeName: win")
	w.expectAll(map[string]creation{
		"two builds":              {object: pod(older, beside(own)), warning: "no platform can run all the images"},
		"two builds, HostProcess": {object: pod(older, beside(own), hostProcess), want: "os=windows,arch=amd64"},
		"two builds, in a class":  {object: pod(older, beside(own), inClass), want: "os=windows,arch=amd64"},
		"a node":                  {object: pod(older, named), warning: "cannot run the pod"},
		"a node, HostProcess":     {object: pod(older, named, hostProcess)},
		"a node, in a class":      {object: pod(older, named, inClass)},
	})
}

func TestOddSpellingsOfANodesPlatform(t *testing.T) {
	for _, tc := range []struct {
		os, arch string
		object   workload.Workload
		want     string
	}{
		{"Linux", "amd64", pod(amd64Only), linuxAMD64 + " or os=Linux,arch=amd64"},
		{"Linux", "amd64", pod(amd64Index, spec("os: {name: linux}")), linuxAMD64 + " or os=Linux,arch=amd64"},
		{"Linux", "amd64", pod(wasm, labelled(v1.LabelOSStable, "linux")), "os=linux or os=Linux,arch=amd64"},
		{"Linux", "amd64", pod(wasm, spec("os: {name: windows}")), "os=windows"},
		{"Linux", "amd64", pod(arm64Only), linuxARM64},
		{"linux", "x86_64", pod(amd64Index), linuxAMD64 + " or os=linux,arch=x86_64"},
		{"linux", "aarch64", pod(arm64Only), linuxARM64 + " or os=linux,arch=aarch64"},
		{"linux", "ARM64", pod(multi), linuxAll + " or os=linux,arch=ARM64"},
		{"linux", "armhf", pod(multi), linuxAll + " or os=linux,arch=armhf"},
		{"linux", "armel", pod(multi), linuxAll},
	} {
		t.Run(tc.os+" "+tc.arch, func(t *testing.T) {
			odd := node("odd", tc.os, tc.arch)
			w := start(t, odd)
			admitted := w.create(tc.object)
			w.expect(admitted, tc.want)
			all, _ := w.imagesOf(t.Context(), tc.object, nil)
			scheduler, foreseen := all.Verdicts().Of(odd) == nil, LeavesOpen(nil, tc.object.PodSpec, all)(odd)
			if open := isOpen(admitted, odd); scheduler != open || foreseen != open {
				t.Errorf("the webhook says %t, the scheduler %t, and the commands %t", open, scheduler, foreseen)
			}
		})
	}
}

func TestWhatRunsOnAnyCPUToleratesEveryArchTaint(t *testing.T) {
	w, down := start(t), inOutage(t)
	w.TolerateArchTaints, down.TolerateArchTaints = true, true
	data, _ := w.registry.Push("data:1", images.Single(""))
	anyOS, _ := w.registry.Push("any-os:1", images.Single("/amd64"))
	tolerates := func(object workload.Workload) bool {
		taint := &v1.Taint{Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule}
		return corehelpers.TolerationsTolerateTaint(klog.Background(), object.PodSpec.Tolerations, taint, false)
	}
	for name, tc := range map[string]struct {
		object workload.Workload
		want   bool
	}{
		"Wasm":                    {pod(wasm), true},
		"Wasm, for one OS":        {pod(wasm, spec("os: {name: linux}")), true},
		"no platform":             {pod(data), true},
		"an architecture alone":   {pod(anyOS), false},
		"a sidecar for both":      {pod(wasm, beside(multi)), true},
		"a sidecar for amd64":     {pod(wasm, beside(amd64Only)), false},
		"an unknown sidecar":      {pod(wasm, beside(unreadable)), false},
		"nothing in common":       {pod(amd64Only, beside(arm64Only)), false},
		"nothing but placeholder": {pod("auto"), false},
	} {
		admitted := w.create(tc.object)
		if tolerates(admitted) != tc.want {
			t.Errorf("%s: the tolerations are %v", name, admitted.PodSpec.Tolerations)
		}
		w.expectSameTemplate(admitted, w.create(admitted))
	}
	stored := w.create(daemonSet(wasm))
	if !tolerates(down.update(stored, edited(stored, restarted))) {
		t.Error("an outage takes the toleration away")
	}
	if tolerates(w.update(stored, edited(stored, running(amd64Only)))) {
		t.Error("the toleration outlives the image")
	}
}
