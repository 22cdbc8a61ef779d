package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

// byDefault is the profile that does not hold a pod whose image is unknown.
const byDefault = "berth-by-default"

// logIn gives the node, and not Berth, a password for the registry. A kubelet reads it at its first pull.
func (e *env) logIn() {
	e.Registry.SetPassword("node", "secret")
	e.must(os.MkdirAll("/var/lib/kubelet", 0o700))
	e.must(os.WriteFile("/var/lib/kubelet/config.json", fmt.Appendf(nil, `{"auths": {%q: {"username": "node", "password": "secret"}}}`, e.Registry.Host), 0o600))
}

// learns adds an arm64 node that has no kubelet, and so only shows where Berth sends a pod that the real one has failed.
func (e *env) learns() {
	if why := e.cannotJudge(shape{needs: "!arm64"}); why != "" {
		e.Skip(why)
	}
	const elsewhere = "elsewhere"
	other := testbed.Node(elsewhere, arm64)
	other.Spec.Taints = []v1.Taint{{Key: "last-resort", Effect: v1.TaintEffectPreferNoSchedule}}
	e.must(e.Apply(e.Context(), "", other))

	crash := e.push("private/crash", single(amd64))
	e.must(e.Apply(e.Context(), namespace, deploymentOf("crash", crash, "crash")))
	for _, tc := range []struct {
		name, repository string
		content          content
		job              bool
		want             v1alpha1.ImageFailureReason
	}{
		{name: "private-index", repository: "private/index", content: index(entry(arm64)), want: v1alpha1.NoMatchingManifest},
		{name: "private-single", repository: "private/single", content: single(arm64), want: v1alpha1.ExecFormatError},
		{name: "private-job", repository: "private/job", content: single(arm64), job: true, want: v1alpha1.ExecFormatError},
		{name: "wrong-binary", repository: "lying", content: index(labelled(amd64, arm64).as(amd64), entry(arm64)), want: v1alpha1.ExecFormatError},
	} {
		e.run(tc.name, func(e *env) {
			image := e.push(tc.repository, tc.content)
			d := deploymentOf(tc.name, image)
			var workload client.Object = d
			if tc.job {
				d.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
				workload = &batchv1.Job{ObjectMeta: d.ObjectMeta, Spec: batchv1.JobSpec{Template: d.Spec.Template}}
			}
			e.must(e.Apply(e.Context(), namespace, workload))
			e.awaitPod(tc.name, func(pod v1.Pod) bool { return pod.Spec.NodeName == elsewhere })
			if failures := e.failuresOf(image); len(failures) != 1 || failures[0].Reason != tc.want || failures[0].Platform != amd64 ||
				(failures[0].Digest == "") != (tc.want == v1alpha1.NoMatchingManifest) {
				e.Errorf("want %s on %s, got %+v", tc.want, amd64, failures)
			}
		})
	}
	e.run("a program that exits with 255 is left alone", func(e *env) {
		pod := e.awaitPod("crash", func(pod v1.Pod) bool {
			return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].RestartCount > 1
		})
		if failures := e.failuresOf(crash); len(failures) > 0 || pod.Spec.NodeName != nodeName {
			e.Errorf("%+v", failures)
		}
	})
	e.run("what the node reports of a wrong binary", func(e *env) {
		pod := e.create(newPod(e.push("reported", single(arm64))), forced)
		e.outcome(pod)
		text, _ := json.Marshal(pod.Status.ContainerStatuses[0].State)
		if ended := pod.Status.ContainerStatuses[0].State.Terminated; ended == nil || ended.Message != "" || ended.Reason != "Error" {
			e.Error("the status says more than the testbed's, and perhaps enough to do without logs")
		}
		e.Logf("%s", text)
	})
}

func deploymentOf(name, image string, args ...string) *appsv1.Deployment {
	labels, spec := map[string]string{"app": name}, newPod(image).Spec
	spec.SchedulerName, spec.RestartPolicy, spec.Containers[0].Args = byDefault, v1.RestartPolicyAlways, args
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
	}}
}

func (e *env) awaitPod(app string, test func(v1.Pod) bool) (pod v1.Pod) {
	e.Helper()
	e.until(func(ctx context.Context) error {
		pods, err := e.Pods(ctx, namespace, "app="+app)
		if i := slices.IndexFunc(pods, test); i >= 0 {
			pod = pods[i]
			return nil
		}
		for i := range pods {
			err = errors.Join(err, fmt.Errorf("%s on %s: %v", pods[i].Name, pods[i].Spec.NodeName, &pods[i].Status))
		}
		return errors.Join(errors.New("no such pod"), err)
	})
	return pod
}

func (e *env) failuresOf(image string) []v1alpha1.ImageFailure {
	list := &v1alpha1.ImageEvidenceList{}
	e.must(e.Objects.List(e.Context(), list, client.InNamespace(namespace)))
	if i := slices.IndexFunc(list.Items, func(r v1alpha1.ImageEvidence) bool { return r.Image == image }); i >= 0 {
		return list.Items[i].Failures
	}
	return nil
}
