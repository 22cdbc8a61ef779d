package e2e

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// The helpers in this file play the kubelet for the pods of a Helm release.

// chartConfig is the chart's value config, with more arguments for ImagePlatform. Its lease lasts longer than a
// test waits, so a replica leads only if the one before it has handed over.
func (e *env) chartConfig(args string) string {
	return fmt.Sprintf(`
config:
  leaderElection: {leaseDuration: 10m, renewDeadline: 5m, retryPeriod: 300ms}
  profiles:
  - pluginConfig:
    - name: ImagePlatform
      args: {allowedRegistries: [%q], registries: [{host: %s, mirrors: [{url: %q}]}], %s}
`, e.Registry.Host, testbed.SampleHost, e.Registry.URL(), args)
}

// mustHelm runs Helm in Berth's namespace, with values if there are any, and returns its output.
func (e *env) mustHelm(values string, args ...string) string {
	e.Helper()
	if values != "" {
		args = append(args, "--values", "-")
	}
	out := e.run(values, "helm", append(args, "--namespace", testbed.Namespace)...)
	if out.code != 0 {
		e.Fatalf("helm %q: %s", args, out)
	}
	return out.stdout
}

func (e *env) upgrade(values string, flags ...string) {
	e.Helper()
	e.mustHelm(values, append([]string{"upgrade", "--install", "berth", "manifests/chart"}, flags...)...)
}

func ofRelease(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: testbed.Namespace, Name: name}
}

func (e *env) get(object client.Object) {
	e.Helper()
	e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(object), object))
}

func (e *env) webhookConfiguration() *registrationv1.MutatingWebhookConfiguration {
	e.Helper()
	hooks := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: named("berth")}
	e.get(hooks)
	return hooks
}

func (e *env) podsOf(component string) []v1.Pod {
	e.Helper()
	pods, err := e.Pods(e.ctx, testbed.Namespace, "app.kubernetes.io/component="+component)
	e.must(err)
	return pods
}

// rolledOut waits for a component's rollout to end, and returns its pods.
func (e *env) rolledOut(component string) (pods []v1.Pod) {
	e.Helper()
	d := &appsv1.Deployment{ObjectMeta: ofRelease("berth-" + component)}
	e.expectRolledOut(d)
	e.until(func() error { // Until it is gone, the chart sees a pod that is being deleted too.
		list := &v1.PodList{}
		err := e.Objects.List(e.ctx, list, client.InNamespace(testbed.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels))
		pods = list.Items
		return errors.Join(err, equal(len(pods), int(*d.Spec.Replicas)))
	})
	return pods
}

// crashes is a value that has the kubelets report the release's new pods as a real one would after a typo.
const crashes = "podAnnotations: {" + kubelet.AnnotationFault + ": " + kubelet.FaultCrash + "}\n"

// crashing waits for a pod of a component to crash, and returns it.
func (e *env) crashing(component string) (pod v1.Pod) {
	e.Helper()
	e.until(func() error {
		for _, pod = range e.podsOf(component) {
			if kubelet.Failure(&pod) != "" {
				return nil
			}
		}
		return fmt.Errorf("no pod of the %s crashes", component)
	})
	return pod
}

const configPath = "/etc/berth/config.yaml"

// mounted returns the files that a pod would see if it started now, by path.
func (e *env) mounted(pod v1.Pod) map[string]string {
	e.Helper()
	files := map[string]string{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		switch volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]; {
		case volume.Secret != nil:
			secret := &v1.Secret{ObjectMeta: ofRelease(volume.Secret.SecretName)}
			e.must(client.IgnoreNotFound(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(secret), secret)))
			for name, content := range secret.Data {
				files[path.Join(mount.MountPath, name)] = string(content)
			}
		case volume.ConfigMap != nil:
			configMap := &v1.ConfigMap{ObjectMeta: ofRelease(volume.ConfigMap.Name)}
			e.get(configMap)
			for name, text := range configMap.Data {
				files[path.Join(mount.MountPath, name)] = text
			}
		case volume.DownwardAPI != nil:
			for _, item := range volume.DownwardAPI.Items {
				key := strings.TrimSuffix(strings.TrimPrefix(item.FieldRef.FieldPath, "metadata.annotations['"), "']")
				files[path.Join(mount.MountPath, item.Path)] = pod.Annotations[key]
			}
		}
	}
	return files
}

// launch runs a pod of the scheduler or the webhook with its own arguments, files and account, until it is ready.
func (e *env) launch(pod v1.Pod) (*testbed.Process, error) {
	e.Helper()
	kubeconfig, err := e.KubeconfigFor(e.ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	e.must(err)
	files := e.mounted(pod)
	files[configPath] += fmt.Sprintf("\nclientConnection: {kubeconfig: %q}\n", kubeconfig)
	var paths []string
	for name, content := range files {
		paths = append(paths, name, e.file(filepath.Join(pod.Name, path.Base(name)), content))
	}
	spec := pod.Spec.DeepCopy()
	container := &spec.Containers[0]
	for i, arg := range container.Args {
		container.Args[i] = strings.NewReplacer(paths...).Replace(arg)
	}
	e.Adopt(&appsv1.Deployment{ObjectMeta: named("berth-" + container.Name), Spec: appsv1.DeploymentSpec{Template: v1.PodTemplateSpec{Spec: *spec}}})
	if container.Name == "webhook" {
		return e.StartWebhook(e.ctx)
	}
	return e.StartScheduler(e.ctx)
}

// expectAnswer has the API server call one replica of the webhook, and wants that one's answer.
func (e *env) expectAnswer(webhook *testbed.Process) {
	e.Helper()
	const requests = "berth_webhook_requests_total"
	e.must(errors.Join(e.RouteTo(e.ctx, webhook), e.CreateNamespace(e.ctx, "constrained", map[string]string{apis.LabelConstrain: "enabled"})))
	e.until(func() error {
		before, beforeErr := e.Metric(e.ctx, webhook, requests)
		terms := required(e.in("constrained").admitted(pod("p", amd64Only)))
		after, afterErr := e.Metric(e.ctx, webhook, requests)
		return errors.Join(beforeErr, afterErr, equal(terms, linuxAMD64), equal(after > before, true))
	})
}

// refuseFixedIDs does as OpenShift's restricted constraint, which takes no ID but from the namespace's own range.
func (e *env) refuseFixedIDs() {
	e.Helper()
	e.must(e.ApplyYAML(e.ctx, "", []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assigned-ids}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  validations:
  - message: the ID is not in the namespace's range
    expression: >-
      !has(object.spec.securityContext.runAsUser) && !has(object.spec.securityContext.fsGroup) &&
      object.spec.containers.all(c, !c.?securityContext.runAsUser.hasValue())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: assigned-ids}
spec: {policyName: assigned-ids, validationActions: [Deny]}
`)))
	e.until(func() error {
		fixed := pod("fixed", multi)
		fixed.Namespace, fixed.Spec.SecurityContext = e.ns, &v1.PodSecurityContext{RunAsUser: ptr.To[int64](65532)}
		return contains(fmt.Sprint(e.Objects.Create(e.ctx, fixed, client.DryRunAll)), "not in the namespace's range")
	})
}
