package image

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const amd64, arm64, windows = "linux/amd64", "linux/arm64", "windows/amd64"

// rig is a checker that may ask only its own registry, with a clock that the test moves.
type rig struct {
	*Checker
	t      *testing.T
	server *images.Registry
	time   *clocktesting.FakeClock
}

func newRig(t *testing.T, args config.ImagePlatformArgs) *rig {
	t.Helper()
	r := &rig{t: t, server: images.Start(images.Open, false), time: clocktesting.NewFakeClock(time.Now())}
	t.Cleanup(r.server.Close)
	args.LookupTimeout.Duration, args.OnLookupFailure = time.Hour, config.Allow
	args.Registries, args.AllowedRegistries = []config.Registry{{Host: r.server.Host, PlainHTTP: true}}, []string{r.server.Host}
	var err error
	if r.Checker, err = NewChecker(&args, registry.Options{Clock: r.time}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) push(name string, content images.Content) string {
	image, _ := r.server.Push(name, content)
	return image
}

// podOf returns a pod of one container, with YAML merged into it. In that, IMAGE stands for the image.
func podOf(image, more string) *v1.Pod {
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Name: "main", Image: image, ImagePullPolicy: v1.PullIfNotPresent}}}}
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(more, "IMAGE", image)), pod); err != nil {
		panic(err)
	}
	return pod
}

// nodeOf returns a node that lists one image under these names.
func nodeOf(platform string, names ...string) *v1.Node {
	os, arch, _ := strings.Cut(platform, "/")
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: os + "-" + arch, Labels: labels.Set{v1.LabelOSStable: os, v1.LabelArchStable: arch}},
		Status:     v1.NodeStatus{Images: []v1.ContainerImage{{Names: names}}, NodeInfo: v1.NodeSystemInfo{ContainerRuntimeVersion: "containerd://2.1.0"}},
	}
}
