package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

const amd64, arm64, i386 = "linux/amd64", "linux/arm64", "linux/386"

// shape is a pod to judge. No shape says what the answer is: the node does.
type shape struct {
	name  string
	image content
	// pod is YAML to merge into the pod, in which IMAGE stands for the image and NATIVE for one that runs.
	pod string
	// needs is an architecture whose programs this machine must execute, or must not after a "!", for the node to be a judge.
	needs string
}

const (
	asInitContainer = `spec: {initContainers: [{name: init, image: IMAGE, args: [exit]}], containers: [{name: main, image: NATIVE, args: [exit]}]}`
	asVolume        = `spec: {volumes: [{name: data, image: {reference: IMAGE}}], containers: [{name: main, image: NATIVE, args: [exit], volumeMounts: [{name: data, mountPath: /data}]}]}`
)

var shapes = []shape{
	{name: "single amd64", image: single(amd64)},
	{name: "single arm64", image: single(arm64), needs: "!arm64"},
	{name: "single 386", image: single(i386), needs: "386"},
	{name: "single amd64 v3", image: single("linux/amd64/v3")},
	{name: "single with an empty platform", image: labelled("", amd64)},
	{name: "single windows", image: single("windows/amd64")},
	{name: "single wasm with no class", image: single("wasip1/wasm")},

	{name: "index amd64", image: index(entry(amd64))},
	{name: "index arm64", image: index(entry(arm64))},
	{name: "index 386", image: index(entry(i386)), needs: "386"},
	{name: "index amd64 v1", image: index(entry("linux/amd64/v1"))},
	{name: "index amd64 v3", image: index(entry("linux/amd64/v3"))},
	{name: "index x86_64", image: index(single(amd64).as("linux/x86_64"))},
	{name: "index windows", image: index(entry("windows/amd64"))},
	{name: "index wasm", image: index(entry("wasip1/wasm"))},
	{name: "index wasm and amd64", image: index(entry("wasip1/wasm"), entry(amd64))},
	{name: "index arm64, amd64 and an attestation", image: index(entry(arm64), entry(amd64), attestation)},
	{name: "index of an attestation", image: index(attestation)},
	{name: "index of nothing", image: index()},
	{name: "index amd64 whose config says arm64", image: index(labelled(arm64, amd64).as(amd64))},
	{name: "index with an empty platform", image: index(single(amd64).as(""))},
	{name: "index with no platform, config amd64", image: index(single(amd64))},
	{name: "index with no platform, config arm64", image: index(single(arm64))},
	{name: "index with no platform, config 386", image: index(single(i386)), needs: "386"},
	{name: "index with no platform, and an attestation", image: index(single(amd64), attestation)},
	{name: "index with no platform, and arm64", image: index(single(amd64), entry(arm64))},
	{name: "index with no platform twice", image: index(single(arm64), single(amd64))},
	{name: "index that lost amd64", image: index(missing(amd64), entry(arm64))},
	{name: "index that lost arm64", image: index(entry(amd64), missing(arm64))},
	{name: "index that lost amd64 and has 386", image: index(missing(amd64), entry(i386)), needs: "386"},
	{name: "nested index with amd64", image: index(index(entry(arm64), entry(amd64)))},
	{name: "nested index with arm64", image: index(index(entry(arm64)))},
	{name: "nested index that says amd64 and has arm64", image: index(index(entry(arm64)).as(amd64))},

	{name: "init container arm64", image: index(entry(arm64)), pod: asInitContainer},
	{name: "volume single arm64", image: single(arm64), pod: asVolume},
	{name: "volume index arm64", image: index(entry(arm64)), pod: asVolume},
	{name: "spec.os linux", image: single(amd64), pod: `spec: {os: {name: linux}}`},
	{name: "spec.os windows", image: index(entry(amd64), entry("windows/amd64")), pod: `spec: {os: {name: windows}}`},
	{name: "label os windows", image: single(amd64), pod: `metadata: {labels: {kubernetes.io/os: windows}}`},
	{name: "native under the handler crun", image: single(amd64), pod: `spec: {runtimeClassName: crun}`},
	{name: "wasm under the handler runc", image: single("wasip1/wasm"), pod: `spec: {runtimeClassName: runc}`},
	{name: "wasm under a handler that the node lacks", image: single("wasip1/wasm"), pod: `spec: {runtimeClassName: spin}`},
}

func TestNode(t *testing.T) {
	e := setup(t)
	for _, handler := range []string{"runc", "crun", "spin"} {
		e.must(e.Apply(t.Context(), "", &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: handler}, Handler: handler}))
	}
	native := e.push("native", index(entry(amd64), entry(arm64)))

	e.run("a pod that Berth constrains and schedules starts", func(e *env) {
		const labelled = "labelled"
		e.must(e.CreateNamespace(e.Context(), labelled, map[string]string{apis.LabelConstrain: "enabled", apis.LabelSchedule: "enabled"}))
		pod := newPod(native)
		pod.Namespace = labelled
		e.until(func(ctx context.Context) error { // The webhook waits for the scheduler to lead.
			trial := pod.DeepCopy()
			if err := e.Objects.Create(ctx, trial, client.DryRunAll); err != nil || trial.Spec.SchedulerName != apis.SchedulerName {
				return errors.Join(errors.New("the pod is not handed to Berth"), err)
			}
			return nil
		})
		pod = e.create(pod, func(*v1.PodSpec) {})
		if outcome := e.outcome(pod); !outcome.runs || pod.Spec.SchedulerName != apis.SchedulerName || pod.Spec.Affinity == nil {
			e.Errorf("%+v: %v", outcome, pod)
		}
	})

	e.run("verdicts", func(e *env) {
		pods := map[string]*v1.Pod{}
		for i, s := range shapes {
			if why := e.cannotJudge(s); why != "" {
				e.Logf("%s is left out: %s", s.name, why)
				continue
			}
			image := e.push(fmt.Sprint("shape-", i), s.image)
			pods[s.name] = newPod(image)
			e.must(yaml.UnmarshalStrict([]byte(strings.NewReplacer("IMAGE", image, "NATIVE", native).Replace(s.pod)), pods[s.name]))
		}
		e.run("on a new node", func(e *env) { e.compare(pods) })
		e.awaitImage(e.pull(e.push("last", single(amd64))))
		e.run("on a node that has pulled them", func(e *env) { e.compare(pods) })
	})

	e.run("a tag that the node holds has moved", func(e *env) {
		e.awaitImage(e.pull(e.push("moved", index(entry(amd64)))))
		held := newPod(e.push("moved", index(entry(arm64))))
		always := held.DeepCopy()
		always.Spec.Containers[0].ImagePullPolicy = v1.PullAlways
		e.compare(map[string]*v1.Pod{"IfNotPresent": held})
		// It goes last, because even a pull that fails can move the node's tag.
		e.compare(map[string]*v1.Pod{"Always": always})
	})

	e.run("evidence", (*env).learns)
}

func (e *env) cannotJudge(s shape) string {
	if s.pod == asVolume && strings.HasPrefix(e.node().Status.NodeInfo.ContainerRuntimeVersion, "containerd://1.") {
		return "this containerd has no image volumes"
	}
	if arch, never := strings.CutPrefix(s.needs, "!"); arch != "" {
		if executes := exec.Command(filepath.Join(programs, arch), "exit").Run() == nil; executes == never {
			return fmt.Sprintf("that this machine executes %s is %t", arch, executes)
		}
	}
	return ""
}

func newPod(image string) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "pod-"},
		Spec: v1.PodSpec{
			HostNetwork: true, RestartPolicy: v1.RestartPolicyNever, AutomountServiceAccountToken: ptr.To(false),
			Containers: []v1.Container{{Name: "main", Image: image, Args: []string{"exit"}}},
		},
	}
}

func (e *env) create(pod *v1.Pod, edit func(*v1.PodSpec)) *v1.Pod {
	e.Helper()
	pod = pod.DeepCopy()
	edit(&pod.Spec)
	e.must(e.Objects.Create(e.Context(), pod))
	return pod
}

func forced(spec *v1.PodSpec) { spec.NodeName = nodeName }

// pull has the node run an image behind Berth's back.
func (e *env) pull(image string) string {
	e.Helper()
	if outcome := e.outcome(e.create(newPod(image), forced)); !outcome.runs {
		e.Fatalf("%s: %s", image, outcome.why)
	}
	return image
}

func (e *env) awaitImage(image string) {
	e.Helper()
	e.until(func(context.Context) error {
		if !slices.ContainsFunc(e.node().Status.Images, func(held v1.ContainerImage) bool { return slices.Contains(held.Names, image) }) {
			return fmt.Errorf("the node does not list %s", image)
		}
		return nil
	})
}

type answer struct {
	runs bool
	why  string
}

// compare asks Berth about each pod, and then forces each onto the node.
func (e *env) compare(pods map[string]*v1.Pod) {
	scheduled, verdicts, onNode := map[string]*v1.Pod{}, map[string]answer{}, map[string]*v1.Pod{}
	for name, pod := range pods {
		scheduled[name] = e.create(pod, func(spec *v1.PodSpec) { spec.SchedulerName = apis.SchedulerName })
	}
	for name, pod := range scheduled {
		verdicts[name] = e.verdict(pod)
	}
	for name, pod := range pods {
		if onNode[name] = scheduled[name]; !verdicts[name].runs {
			onNode[name] = e.create(pod, forced)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		e.run(name, func(e *env) {
			verdict, outcome := verdicts[name], e.outcome(onNode[name])
			e.Logf("Berth: %.200s\nnode:  %.200s", verdict.why, outcome.why)
			if verdict.runs != outcome.runs || strings.Contains(verdict.why, "onLookupFailure") {
				e.Error("they disagree, or Berth gave no verdict")
			}
		})
	}
	e.must(e.Empty(e.Context(), namespace))
}

// verdict waits for the scheduler to bind a pod or to refuse it.
func (e *env) verdict(pod *v1.Pod) (a answer) {
	e.Helper()
	e.until(func(ctx context.Context) error {
		err := e.Objects.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		if a = (answer{why: testbed.Unschedulable(pod)}); pod.Spec.NodeName != "" {
			a = answer{runs: true, why: "bound"}
		}
		if a.why == "" {
			return errors.Join(fmt.Errorf("Berth has not answered for %s", pod.Spec.Containers[0].Image), err)
		}
		return nil
	})
	return a
}

// outcome waits for a pod to run to its end, or for the kubelet to say that it cannot.
func (e *env) outcome(pod *v1.Pod) (a answer) {
	e.Helper()
	e.until(func(ctx context.Context) error {
		events := &v1.EventList{}
		err := errors.Join(e.Objects.Get(ctx, client.ObjectKeyFromObject(pod), pod),
			e.Objects.List(ctx, events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.name": pod.Name}))
		if a = outcomeOf(pod, events.Items); a.why == "" {
			return errors.Join(fmt.Errorf("the node has not answered: %v", &pod.Status), err)
		}
		return nil
	})
	return a
}

func outcomeOf(pod *v1.Pod, events []v1.Event) answer {
	if pod.Status.Phase == v1.PodSucceeded {
		return answer{runs: true, why: "it ran"}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return answer{why: fmt.Sprintf("%s: exit code %d %s", ended.Reason, ended.ExitCode, ended.Message)}
		}
		if waiting := status.State.Waiting; waiting != nil && !slices.Contains([]string{"ContainerCreating", "PodInitializing"}, waiting.Reason) {
			return answer{why: waiting.Reason + ": " + waiting.Message}
		}
	}
	if pod.Status.Phase == v1.PodFailed {
		return answer{why: pod.Status.Reason + ": " + pod.Status.Message}
	}
	for _, event := range events {
		if event.Reason == "FailedCreatePodSandBox" && pod.Spec.RuntimeClassName != nil {
			return answer{why: event.Message}
		}
	}
	return answer{}
}
