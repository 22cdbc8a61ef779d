package image

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestIsolationDecidesWhichWindowsBuildsFit(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	classes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for name, handler := range map[string]string{"vm": "runhcs-wcow-hypervisor", "vm-2019": "runhcs-wcow-hypervisor-17763", "process": "runhcs-wcow-process"} {
		if err := classes.Add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: handler}); err != nil {
			t.Fatal(err)
		}
	}
	checks := NewChecks(nodelisters.NewRuntimeClassLister(classes), nil, nil, registry.Options{})
	checks.Checker = r.Checker
	older, newer := r.push("older:1", images.Single(windows+":10.0.17763.1")), r.push("newer:1", images.Single(windows+":10.0.26100.1"))
	index, arm := r.push("index:1", images.Index(windows+":10.0.17763.1")), r.push("arm:1", images.Single("windows/arm64:10.0.17763.1"))
	node := nodeOf(windows)
	node.Labels[v1.LabelWindowsBuild] = "10.0.20348"
	const hostProcess, unfit, unpicked = "securityContext: {windowsOptions: {hostProcess: true}}", "build it for windows(10.0.20348)/amd64", "picks none of those from an index"
	for name, tc := range map[string]struct{ image, spec, want string }{
		"a process":                {older, "", unfit},
		"a process, by its class":  {older, "runtimeClassName: process", unfit},
		"a missing class":          {older, "runtimeClassName: none", unfit},
		"HostProcess, older":       {older, hostProcess, ""},
		"HostProcess, newer":       {newer, hostProcess, ""},
		"HostProcess, a container": {older, "containers: [{image: IMAGE, " + hostProcess + "}]", ""},
		"HostProcess, turned off":  {older, hostProcess + ", containers: [{image: IMAGE, securityContext: {windowsOptions: {hostProcess: false}}}]", unfit},
		"HostProcess, an index":    {index, hostProcess, unpicked},
		"HostProcess, another CPU": {arm, hostProcess, unfit},
		"HostProcess, in a class":  {newer, "runtimeClassName: vm, " + hostProcess, ""},
		"Hyper-V, older":           {older, "runtimeClassName: vm", ""},
		"Hyper-V, for one build":   {older, "runtimeClassName: vm-2019", ""},
		"Hyper-V, newer":           {newer, "runtimeClassName: vm", unfit},
		"Hyper-V, an index":        {index, "runtimeClassName: vm", unpicked},
		"Hyper-V, another CPU":     {arm, "runtimeClassName: vm", unfit},
	} {
		pod := podOf(tc.image, "spec: {"+tc.spec+"}")
		expectRefusal(t, name, refusalOn(t, checks.Check(t.Context(), pod), node), tc.want)

		// The hub looks images up once, and each member has classes of its own.
		state := framework.NewCycleState()
		Pin(state, r.Check(t.Context(), pod))
		pinned, _ := checks.Images(state, pod)
		expectRefusal(t, name+", pinned", refusalOn(t, pinned, node), tc.want)
	}
	for a, b := range map[string]string{"": hostProcess, "runtimeClassName: vm": "runtimeClassName: process"} {
		if CacheKey(podOf(older, "spec: {"+a+"}")) == CacheKey(podOf(older, "spec: {"+b+"}")) {
			t.Errorf("%q and %q ask the same question", a, b)
		}
	}
}
