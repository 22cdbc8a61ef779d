package image

import (
	"context"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestOverridePatterns(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, tc := range []struct {
		pattern, image string
		want           bool
	}{
		{"example.com/tools/*", "example.com/tools/a/b:1", true},
		{"example.com/tools/*", "example.com/toolsmith:1", false},
		{"example.com/tools/*", "evil.com/example.com/tools/a", false},
		{"example.com/app", "example.com/app:1" + digest, true},
		{"example.com/app:1", "example.com/app:1" + digest, true},
		{"example.com/app" + digest, "example.com/app:1" + digest, true},
		{"example.com/app:1", "example.com/app:10", false},
		{"example.com/app:latest", "example.com/app", true},
		{"docker.io/library/nginx:*", "nginx:1.27", true},
		{"nginx", "docker.io/library/nginx:1.27", true},
		{"nginx", "example.com/nginx", false},
		{"*-arm64", "example.com/app:1-arm64", true},
	} {
		if _, got := overridden([]override{{pattern: tc.pattern}}, tc.image); got != tc.want {
			t.Errorf("%q on %q = %t", tc.pattern, tc.image, got)
		}
	}
}

func FuzzGlob(f *testing.F) {
	for _, seed := range [][2]string{{"a*b*c", "abbc"}, {"a*a", "a"}, {"**", ""}, {"*ab", "aab"}, {"[a]", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := glob(pattern, text)
		oracle, err := regexp.Compile(`(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `\z`)
		if err == nil && utf8.ValidString(text) && got != oracle.MatchString(text) {
			t.Errorf("glob(%q, %q) = %t", pattern, text, got)
		}
	})
}

func TestAWaitingPodSlowsDown(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{0: time.Second, 3 * time.Second: 3 * time.Second, 20 * time.Second: 5 * time.Second, time.Hour: 5 * time.Second} {
		if got := pauseAfter(waited); got != want {
			t.Errorf("after %v it pauses for %v", waited, got)
		}
	}
}

func TestAWaitingPodAsksWithoutRetries(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	woken := make(chan struct{}, 2)
	tracker := NewTracker(t.Context(), r.Checker, func(*v1.Pod) { woken <- struct{}{} })
	tracker.Refresh(podOf(r.server.Host+"/unpushed:1", ""))
	<-woken
	r.server.SetFault(images.Fail(http.StatusBadGateway))
	r.time.Step(time.Minute)
	<-woken
	if asked := r.server.Requests(); len(asked) != 2 {
		t.Errorf("asked %v", asked)
	}
}

func TestAPendingPodOutlivesACachedAnswer(t *testing.T) {
	for policy, age := range map[v1.PullPolicy]time.Duration{v1.PullAlways: 3 * time.Second, v1.PullIfNotPresent: time.Minute} {
		r := newRig(t, config.ImagePlatformArgs{})
		pod := podOf(r.push("app:1", images.Index(amd64)), "")
		pod.Spec.Containers[0].ImagePullPolicy = policy
		r.Check(t.Context(), pod)
		r.push("app:1", images.Index(arm64))
		woken := make(chan struct{}, 1)
		tracker := NewTracker(t.Context(), r.Checker, func(*v1.Pod) { woken <- struct{}{} })
		tracker.clock = r.time

		tracker.Refresh(pod)
		if tracker.Forget(pod.UID); r.time.HasWaiters() {
			t.Errorf("%s: a pod that was bound is still to be checked", policy)
		}
		if got, _ := tracker.Refresh(pod); got[0].Platforms.String() != amd64 {
			t.Fatalf("%s: the cache gave %+v", policy, got)
		}
		r.time.Step(age)
		select {
		case <-woken:
		case <-time.After(time.Minute):
		}
		if got := tracker.Last(pod.UID); got[0].Platforms.String() != arm64 {
			t.Errorf("%s: after %v it has %+v", policy, age, got)
		}
	}
}

func TestConfirmRevalidatesAllThatIsPulled(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	pod := podOf(r.push("app:1", images.Index(amd64)), `spec: {initContainers: [{name: i, image: IMAGE, imagePullPolicy: Never}], volumes: [{name: v, image: {reference: IMAGE}}]}`)
	checks := &Checks{Checker: r.Checker}
	checks.Check(t.Context(), pod)
	r.push("app:1", images.Index(arm64))
	r.time.Step(registry.AlwaysMaxAge)
	if got := checks.Check(t.Context(), pod); got[0].Platforms.String() != amd64 {
		t.Fatalf("the cache gave %+v", got)
	}
	if got := checks.Confirm(t.Context(), pod); got[0].Platforms.String() != arm64 || got[1].Source != Preloaded || got[2].Platforms.String() != arm64 {
		t.Errorf("got %+v", got)
	}
}

func TestTracker(t *testing.T) {
	server := images.Start(images.Open, false)
	defer server.Close()
	first, _ := server.Push("first:1", images.Single("linux/arm64"))
	second, _ := server.Push("second:1", images.Single("linux/amd64"))
	checker, err := NewChecker(&config.ImagePlatformArgs{
		LookupTimeout: config.Duration{Duration: time.Hour}, Registries: []config.Registry{{Host: server.Host, PlainHTTP: true}},
	}, registry.Options{})
	if err != nil {
		t.Fatal(err)
	}
	woken := make(chan Images)
	var tracker *Tracker
	tracker = NewTracker(t.Context(), checker, func(pod *v1.Pod) {
		images, _ := tracker.Refresh(pod) // As the queue does when a pod is activated.
		woken <- images
	})
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Image: first}}}}

	server.SetFault(images.Fail(http.StatusNotFound))
	if _, ok := tracker.Refresh(pod); ok {
		t.Fatal("an answer before any look-up")
	}
	if got := <-woken; got[0].Failure != registry.NotFound {
		t.Fatalf("before the push: %+v", got)
	}
	server.SetFault(nil)
	if got := <-woken; got[0].Platforms.String() != "linux/arm64" {
		t.Fatalf("after the push: %+v", got)
	}

	server.SetFault(images.Hang)
	edited := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Image: second}}}}
	if got, ok := tracker.Images(edited); ok {
		t.Fatalf("an edited pod got the old answer: %+v", got)
	}
	tracker.Forget(edited.UID)
	if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*Tracker).follow"), nil
	}) != nil || len(tracker.pods) > 0 {
		t.Error("a forgotten pod left its look-up behind")
	}
}
