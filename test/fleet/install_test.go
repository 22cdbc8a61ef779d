package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

// TestInstalledHub installs the hub in the member c, and runs it as the release's pods say.
func TestInstalledHub(t *testing.T) {
	e := setup(t)
	refusals := e.Refusals()
	host := e.Member("c").Cluster
	pod := installHubRelease(e, host)
	container := pod.Spec.Containers[0]
	if listen := fmt.Sprint("--listen=:", container.Ports[0].ContainerPort); !slices.Contains(container.Args, listen) {
		t.Errorf("the arguments %q lack %s", container.Args, listen)
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Projected != nil }) {
		t.Errorf("the pod has a token: %v", pod.Spec.Volumes)
	}
	args := mountedArgs(e, host, pod)
	start := func() *testbed.Process {
		p, err := e.RunHub(e.ctx, filepath.Join(root, "bin/berth"), args...)
		e.must(err)
		t.Cleanup(p.Stop)
		return p
	}
	awaitLeaderAfter := func(former string) (holder string) {
		e.until(func() error {
			var lease coordinationv1.Lease
			err := e.Hub.Objects.Get(e.ctx, client.ObjectKey{Namespace: testbed.Namespace, Name: "berth-hub"}, &lease)
			if holder = ptr.Deref(lease.Spec.HolderIdentity, ""); holder == "" || holder == former {
				return errors.Join(fmt.Errorf("the lease's holder is %q", holder), err)
			}
			return nil
		})
		return holder
	}

	leader := start()
	pair, err := manifests.Examples.ReadFile("examples/fleet/1-pair.yaml")
	e.must(errors.Join(err, e.Hub.ApplyYAML(e.ctx, e.ns, pair)))
	e.until(func() error { return errors.Join(e.runs("a", "app=pair", 1), e.runs("b", "app=pair", 1)) })
	first := awaitLeaderAfter("")

	// A replica that does not lead must pass its probes too, or no rollout would end.
	standby := start()
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if _, err := e.Hub.Get(e.ctx, standby, probe.HTTPGet.Path); err != nil || probe.HTTPGet.Scheme != v1.URISchemeHTTP {
			t.Errorf("the probe %v: %v", probe.HTTPGet, err)
		}
	}
	_, err = e.Hub.Get(e.ctx, standby, "/metrics")
	e.must(err)
	leader.Stop()
	awaitLeaderAfter(first)
	e.must(e.Hub.ApplyYAML(e.ctx, e.ns, bytes.ReplaceAll(pair, []byte("pair"), []byte("later"))))
	e.until(func() error { return errors.Join(e.runs("a", "app=later", 1), e.runs("b", "app=later", 1)) })

	if err := e.Member("a").Objects.Get(e.ctx, client.ObjectKey{Name: testbed.Namespace}, &v1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Errorf("Karmada copied the lease's namespace to a member: %v", err)
	}
	e.must(refusals())
}

// installHubRelease installs the chart's part hub under restricted Pod Security, and returns one of its pods.
func installHubRelease(e *env, host *testbed.Cluster) *v1.Pod {
	const namespace = "hub-release"
	kubeconfigFile, err := e.InstallHub(e.ctx)
	e.must(err)
	kubeconfig, readErr := os.ReadFile(kubeconfigFile)
	config, configErr := e.Hub.Settings().YAML()
	e.must(errors.Join(readErr, configErr,
		host.CreateNamespace(e.ctx, namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}),
		host.Apply(e.ctx, namespace, &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "berth-hub-kubeconfig"}, Data: map[string][]byte{"kubeconfig": kubeconfig}})))
	helm := func(values string, args ...string) {
		cmd := exec.Command(filepath.Join(root, "bin/helm"), append(args, "--namespace", namespace)...)
		cmd.Stdin, cmd.Env = strings.NewReader(values), []string{"KUBECONFIG=" + host.Kubeconfig, "HOME=" + host.Dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			e.Fatalf("helm %q: %v\n%s", args, err, out)
		}
	}
	helm(fmt.Sprintf("part: hub\nimage: {repository: %s/multi, tag: '1'}\nconfig:\n  %s", testbed.SampleHost, bytes.ReplaceAll(config, []byte("\n"), []byte("\n  "))),
		"install", "berth-hub", filepath.Join(root, "manifests/chart"), "--values", "-")
	e.Cleanup(func() {
		helm("", "uninstall", "berth-hub")
		e.must(host.Empty(e.ctx, namespace))
	})
	var pods []v1.Pod
	e.until(func() (err error) {
		if pods, err = host.Pods(e.ctx, namespace, ""); err == nil && len(pods) != 2 {
			err = fmt.Errorf("the release has %d pods, want 2", len(pods))
		}
		return err
	})
	return &pods[0]
}

// mountedArgs writes the files of a pod's configuration and Secrets, and returns its arguments with those files' paths.
func mountedArgs(e *env, host *testbed.Cluster, pod *v1.Pod) []string {
	container := pod.Spec.Containers[0]
	var paths []string
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]
		files := map[string][]byte{}
		switch {
		case volume.Secret != nil:
			secret, err := host.Client.CoreV1().Secrets(pod.Namespace).Get(e.ctx, volume.Secret.SecretName, metav1.GetOptions{})
			e.must(err)
			files = secret.Data
		case volume.DownwardAPI != nil:
			files[volume.DownwardAPI.Items[0].Path] = []byte(pod.Annotations["berth.dev/config"])
		}
		for name, content := range files {
			file := filepath.Join(e.TempDir(), name)
			e.must(os.WriteFile(file, content, 0o600))
			paths = append(paths, path.Join(mount.MountPath, name), file)
		}
	}
	args := slices.Clone(container.Args)
	for i := range args {
		args[i] = strings.NewReplacer(paths...).Replace(args[i])
	}
	return args
}

func TestTheHubMayOverrideOnlyWhatItDivides(t *testing.T) {
	s := newScene(t)
	kubeconfig, err := s.InstallHub(s.ctx)
	s.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	s.must(err)
	hub := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
	for _, tc := range []struct{ owner, overriders, want string }{
		{"berth", `{"plaintext": [{"operator": "add", "path": "/spec/template/spec/hostPID", "value": true}]}`, "may override only"},
		{"berth", `{"plaintext": [], "imageOverrider": [{"component": "Tag", "operator": "replace", "value": "other"}]}`, "may override only"},
		{"helm", `{"plaintext": [{"operator": "add", "path": "/spec/paused", "value": true}]}`, "only its own"},
	} {
		s.until(func() error {
			answer, _ := hub.Post().AbsPath("/apis/policy.karmada.io/v1alpha1/namespaces", s.ns, "overridepolicies").Param("dryRun", "All").
				SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, `{"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy",
  "metadata": {"name": "x", "labels": {"app.kubernetes.io/managed-by": %q}}, "spec": {"overrideRules": [{"overriders": %s}]}}`, tc.owner, tc.overriders)).DoRaw(s.ctx)
			return differs(string(answer), fmt.Sprint(strings.Contains(string(answer), tc.want)), "true")
		})
	}
}

// The last release's hub places a workload and copies its budget whole. This one takes both over, and no pod is replaced.
func TestAnUpgradeOfTheHubReplacesNoPod(t *testing.T) {
	s := newScene(t)
	s.hub.Stop()
	var err error
	s.hub, err = s.StartHub(s.ctx, filepath.Join(root, "bin/released/c822aba/berth"))
	s.must(err)
	s.split("a=20,b=80")
	s.deploy("web", 10, "multi")
	s.guard("minAvailable: 8")
	s.ready("web", "a=2 b=8")
	s.allows("a=0 b=0")
	x := s.follow("web")

	s.hub.Stop()
	s.startHub()
	s.allows("a=1 b=1")
	s.says(v1alpha1.ReasonOnTarget, "")
	s.barrier()
	x.stayed(10, 10)
}
