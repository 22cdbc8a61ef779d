package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

func (e *env) helm(values string, args ...string) outcome {
	e.Helper()
	return e.run(values, "helm", append(args, "berth", "manifests/chart", "--namespace", testbed.Namespace, "--values", "-")...)
}

// adopt makes the installed Deployments the ones to run, and returns their configuration's checksum.
func (e *env) adopt() string {
	e.Helper()
	list := &appsv1.DeploymentList{}
	e.must(e.Objects.List(e.ctx, list, client.InNamespace(testbed.Namespace)))
	var checksums []string
	for i := range list.Items {
		e.Adopt(&list.Items[i])
		checksums = append(checksums, list.Items[i].Spec.Template.Annotations["checksum/config"])
	}
	if len(checksums) != 2 || checksums[0] != checksums[1] {
		e.Fatalf("checksums: %q", checksums)
	}
	return checksums[0]
}

// servedCertificate returns the signature of a webhook's certificate, once its metric gives that one's expiry.
func (e *env) servedCertificate(p *testbed.Process) (signature string) {
	e.Helper()
	e.until(func() error {
		served := e.served(p)
		signature = fmt.Sprintf("%x", served.Signature)
		expiry, err := e.Metric(e.ctx, p, "berth_webhook_certificate_expiry_timestamp_seconds")
		if int64(expiry) != served.NotAfter.Unix() {
			return errors.Join(fmt.Errorf("the metric says %.0f, and the certificate %d", expiry, served.NotAfter.Unix()), err)
		}
		return nil
	})
	return signature
}

func (e *env) may(account, namespace, verb, resource string) bool {
	return e.kubectl("", "auth", "can-i", verb, resource, "-n", namespace, "--as", "system:serviceaccount:berth-system:"+account).code == 0
}

func TestHelmInstallUpgradeAndUninstall(t *testing.T) {
	e := setupAlone(t)
	e.must(e.CreateNamespace(e.ctx, testbed.Namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}))
	values := func(args string) string {
		return fmt.Sprintf(`
config:
  leaderElection: {resourceNamespace: berth-system, resourceName: mine}
  profiles:
  - pluginConfig:
    - name: ImagePlatform
      args: {allowedRegistries: [%q], registries: [{host: %s, mirrors: [{url: %q}]}], %s}
`, e.Registry.Host, testbed.SampleHost, e.Registry.URL(), args)
	}
	e.expectExit(e.helm("pullSecrets: {acess: none}", "install"), 1, "acess")
	e.expectExit(e.helm(values("")+"webhook: {wasmRuntimeClass: rc}\nnetworkPolicy: {enabled: true}", "install"), 0, "may get Secrets in EVERY namespace")
	installed := e.adopt()
	e.until(func() error { // That they exist shows that Pod Security admits them.
		pods, err := e.Pods(e.ctx, testbed.Namespace, "")
		return errors.Join(err, contains(fmt.Sprint(len(pods)), "4"))
	})

	var replicas [2]*testbed.Process
	var starting errgroup.Group
	for i := range replicas {
		starting.Go(func() (err error) { replicas[i], err = e.StartWebhook(e.ctx); return err })
	}
	e.must(starting.Wait())
	e.berth = e.own(e.StartScheduler(e.ctx))
	e.must(e.RouteTo(e.ctx, replicas[0]))
	e.must(e.RouteTo(e.ctx, replicas[1]))
	e.apply(zoned("a1")[0], testbed.Node("b1", "linux/arm64", zone, "b"), spinClass())
	e.must(e.CreateNamespace(e.ctx, "shop", map[string]string{apis.LabelSchedule: "enabled", apis.LabelConstrain: "enabled"}))
	shop := e.in("shop")
	shop.until(func() error { return contains(shop.admitted(pod("p", multi, stock)).SchedulerName, apis.SchedulerName) })
	shop.apply(deployment("web", 4, multi, stock, spec("imagePullSecrets: [{name: pull}]")), deployment("blog", 2, amd64Only, stock), pod("wasm", wasmImage))
	shop.expect("web", zone, "a:2 b:2")
	shop.expect("blog", zone, "a:2")
	shop.expectPending("wasm", `lack the "spin" Wasm shim`)
	e.apply(policy("web", "a=25,b=75"))
	shop.expect("web", zone, "a:1 b:3")

	// A certificate that is lost is made anew, and both replicas and the API server follow.
	before := e.servedCertificate(replicas[0])
	secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: testbed.Namespace, Name: "berth-webhook-tls"}}
	e.edit(secret, func() { secret.Data = nil })
	e.until(func() error {
		if now := e.servedCertificate(replicas[0]); now == before || now != e.servedCertificate(replicas[1]) {
			return errors.New("not renewed on both")
		}
		return contains(required(shop.admitted(pod("p", amd64Only))), linuxAMD64)
	})
	renewed := e.servedCertificate(replicas[0])

	// RouteTo has edited two of the release's objects, which Helm must be told to take back.
	e.expectExit(e.kubectl("", "delete", "service", "-n", testbed.Namespace, "berth-webhook"), 0)
	e.expectExit(e.helm(values("lookupTimeout: 5s")+"pullSecrets: {access: namespaces, namespaces: [shop]}\nwebhook: {constrainKinds: [Deployment]}", "upgrade", "--force-conflicts"), 0, "Secrets in: shop")
	if e.adopt() == installed {
		t.Error("a changed configuration would not roll the pods")
	}
	for _, account := range []string{"berth-scheduler", "berth-webhook"} {
		if !e.may(account, "shop", "get", "secrets") || e.may(account, "shop", "list", "secrets") || e.may(account, "default", "get", "secrets") {
			t.Errorf("%s has the wrong rights to Secrets", account)
		}
	}
	for _, right := range [][2]string{{"patch", "replicasets"}, {"patch", "deployments"}} {
		if e.may("berth-scheduler", testbed.Namespace, right[0], right[1]) {
			t.Errorf("the scheduler may %v", right)
		}
	}
	if !e.may("berth-scheduler", testbed.Namespace, "create", "pods") || e.may("berth-scheduler", "shop", "create", "pods") {
		t.Error("the scheduler must be able to create placeholders in its own namespace, and no pods elsewhere")
	}
	if e.may("berth-webhook", "shop", "delete", "pods") || e.may("berth-scheduler", "shop", "update", "mutatingwebhookconfigurations/berth") {
		t.Error("one component has the other's rights")
	}
	upgraded := e.own(e.StartWebhook(e.ctx))
	e.must(e.RouteTo(e.ctx, upgraded))
	later := deployment("later", 0, amd64Only)
	shop.apply(later)
	shop.expectRequired(&later.Spec.Template.Spec, linuxAMD64)
	if e.servedCertificate(upgraded) != renewed {
		t.Error("the upgrade lost the certificate")
	}

	for _, p := range append(replicas[:], upgraded) {
		p.Stop()
	}
	// The hook undoes a move under way, and the scheduler, which is still running, starts no other.
	had := e.stuckMidMove(deployment("moving", 2, multi))
	var hook errgroup.Group
	hook.Go(func() error {
		out, err := e.RunJob(e.ctx, "berth-undo-moves")
		e.berth.Kill()
		return errors.Join(err, contains(out, "starts no move until", "No move is under way"))
	})
	e.expectExit(e.run("", "helm", "uninstall", "berth", "--namespace", testbed.Namespace, "--timeout", "2m"), 0)
	e.must(hook.Wait())
	e.expectNothingLost("moving", had)
	hooks := &registrationv1.MutatingWebhookConfigurationList{}
	e.must(e.Objects.List(e.ctx, hooks))
	if len(hooks.Items) > 0 {
		t.Error("a webhook was left behind")
	}
	e.expectExit(e.kubectl("", "get", "schedulepolicy", "web"), 0)
	e.expectExit(e.helm("pullSecrets: {access: none}\nwebhook: {enabled: false}", "install"), 0, "may not read pull secrets")
	if e.may("berth-scheduler", "shop", "get", "secrets") {
		t.Error("Secrets can still be read")
	}
}

func TestChartOptions(t *testing.T) {
	e := setup(t)
	e.expectExit(e.helm(`
webhook: {certificate: {source: cert-manager}}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
scheduler: {serviceAccount: {annotations: {example.com/role: reader}}}
initContainers: [{name: copy-provider, image: provider}]
volumes: [{name: providers, emptyDir: {}}]
volumeMounts: [{name: providers, mountPath: /providers}]
`, "template", "--kube-version", "1.34.0"), 0, "kind: Certificate", "kind: Issuer", "cert-manager.io/inject-ca-from: berth-system/berth-webhook", "--tls-cert-file=/etc/berth-tls/tls.crt",
		"kind: ServiceMonitor", "    release: prometheus", "example.com/role: reader", "name: copy-provider", "mountPath: /providers")
	e.expectExit(e.helm("scheduler: {readOwners: [{apiGroup: example.com, resource: widgets}]}", "template"), 0, `{apiGroups: ["example.com"], resources: ["widgets"], verbs: [get]}`)
	if strings.Contains(string(manifests.Install), "undo-moves") {
		t.Error("install.yaml has the hook, which would run on installing")
	}
	e.expectExit(e.helm("webhook: {certificate: {source: secret}}", "template"), 1, "secretName")
	e.expectExit(e.helm("config: {leaderElection: {leaderElect: false}}", "template"), 1, "replicas must be 1")
	e.expectExit(e.kubectl("", "apply", "--dry-run=server", "-f", "manifests/install.yaml", "-n", ""), 0, "deployment.apps/berth-scheduler created")
}

// systemObjects names the objects of a manifest that are in kube-system.
func (e *env) systemObjects(manifest string) (names []string) {
	e.Helper()
	objects, err := testbed.Decode([]byte(manifest))
	e.must(errors.Join(err, contains(manifest, "name: berth-scheduler-lease")))
	for _, object := range objects {
		if object.GetNamespace() == metav1.NamespaceSystem {
			names = append(names, object.GetName())
		}
	}
	return names
}

func TestOnlyANewReleaseMovesTheLeaseOutOfKubeSystem(t *testing.T) {
	e := setupAlone(t)
	e.must(e.CreateNamespace(e.ctx, testbed.Namespace, nil))
	const own, system = "config: {leaderElection: {resourceNamespace: berth-system}}", "config: {leaderElection: {resourceNamespace: kube-system}}"
	expect := func(what, manifest string, inSystem bool) {
		t.Helper()
		if names := e.systemObjects(manifest); (len(names) > 0) != inSystem || strings.Contains(manifest, "resourceNamespace: berth-system") == inSystem {
			t.Errorf("%s has its lease in the wrong place, with %q in kube-system", what, names)
		}
	}
	upgraded := func(values string) string {
		e.upgrade(values, "--reset-values")
		return e.mustHelm("", "get", "manifest", "berth")
	}
	expect("a template", e.helm("", "template").stdout, true)
	expect("a template with the value", e.helm(own, "template").stdout, false)
	expect("a new release", upgraded(""), false)
	expect("its upgrade", upgraded(""), false)
	expect("a release with the value", upgraded(system), true)
	expect("its upgrade with no value", upgraded(""), true)
	e.expectExit(e.kubectl("", "-n", testbed.Namespace, "delete", "deployment", "berth-scheduler", "--cascade=foreground"), 0)
	expect("a release that was stopped first", upgraded(own), false)
}

func TestChartAffinity(t *testing.T) {
	e := setup(t)
	const own = `
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 80, preference: {matchExpressions: [{key: fast, operator: Exists}]}}]
  podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}
`
	// Each pod is described by its preferences' weights, and by what it requires.
	for values, want := range map[string][]string{
		"":                       {"50", "50", "50"},
		"part: hub":              {"50"},
		"avoidSpot: false":       {"", "", ""},
		own:                      {"80 50 nodes apart", "80 50 nodes apart", "80 50 nodes"},
		own + "avoidSpot: false": {"80 nodes apart", "80 nodes apart", "80 nodes"},
	} {
		objects, err := testbed.Decode([]byte(e.helm(values, "template").stdout))
		e.must(err)
		var got []string
		for _, object := range objects {
			switch o := object.(type) {
			case *appsv1.Deployment:
				got = append(got, describeAffinity(o.Spec.Template.Spec.Affinity))
			case *batchv1.Job:
				got = append(got, describeAffinity(o.Spec.Template.Spec.Affinity))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", values, got, want)
		}
	}
	e.expectExit(e.helm("affinity: {nodeAfinity: {}}", "template"), 1, "nodeAfinity")
}

func describeAffinity(a *v1.Affinity) string {
	if a == nil {
		return ""
	}
	var parts []string
	for _, term := range a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		parts = append(parts, fmt.Sprint(term.Weight))
	}
	if a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		parts = append(parts, "nodes")
	}
	if a.PodAntiAffinity != nil {
		parts = append(parts, "apart")
	}
	return strings.Join(parts, " ")
}

// rendered returns the kind and name of each object that the chart renders, in order.
func (e *env) rendered(values string) []string {
	e.Helper()
	out := e.helm(values, "template")
	e.expectExit(out, 0)
	objects, err := testbed.Decode([]byte(out.stdout))
	e.must(err)
	var names []string
	for _, object := range objects {
		names = append(names, object.GetObjectKind().GroupVersionKind().Kind+"/"+object.GetName())
	}
	slices.Sort(names)
	return names
}

func TestChartParts(t *testing.T) {
	e := setup(t)
	scheduler := e.rendered("")
	for part, want := range map[string]string{
		"hub": "ConfigMap/berth-hub Deployment/berth-hub PodDisruptionBudget/berth-hub PriorityClass/berth-hub Service/berth-hub ServiceAccount/berth-hub",
		"karmada": "ClusterRole/berth-hub ClusterRoleBinding/berth-hub CustomResourceDefinition/podmoves.berth.dev CustomResourceDefinition/schedulepolicies.berth.dev " +
			"FlowSchema/berth-hub-lease Namespace/berth-system Role/berth-hub-lease RoleBinding/berth-hub-lease " +
			"ValidatingAdmissionPolicy/berth-hub ValidatingAdmissionPolicyBinding/berth-hub",
		"member": "ClusterRole/berth-hub-member ClusterRoleBinding/berth-hub-member",
	} {
		names := e.rendered("part: " + part)
		if got := strings.Join(names, " "); got != want {
			t.Errorf("the part %s has %s, want %s", part, got, want)
		}
		if part != "karmada" && slices.ContainsFunc(names, func(name string) bool { return slices.Contains(scheduler, name) }) {
			t.Errorf("the part %s could not be installed beside the scheduler", part)
		}
	}

	e.expectExit(e.helm(`
part: hub
hub: {kubeconfigSecret: mine, kinds: [pods, widgets.example.com], extraArgs: [-v=2]}
serviceMonitor: {enabled: true}
networkPolicy: {enabled: true, hubFrom: [{podSelector: {matchLabels: {app: prometheus}}}]}
tolerations: [{key: system}]
`, "template"), 0, `secretName: "mine"`, "- --resources=pods,widgets.example.com\n", "- -v=2", "- port: http\n    scheme: http\n", "app: prometheus", "key: system")
	for values, field := range map[string]string{
		"part: hubs":                  "/part",
		"hub: {enabled: true}":        "enabled",
		"hub: {kubeconfigSecret: ''}": "/hub/kubeconfigSecret",
		"hub: {user: 'system:serviceaccount:berth-system:berth-hub'}": "/hub/user",
		"hub: {kinds: []}":              "/hub/kinds",
		"hub: {kinds: ['*.apps']}":      "/hub/kinds/0",
		"hub: {kinds: [Deployment]}":    "/hub/kinds/0",
		"hub: {secretNamespaces: ['']}": "/hub/secretNamespaces/0",
	} {
		e.expectExit(e.helm(values, "template"), 1, field)
	}
}

func TestChartHasTheHubsDefaultKinds(t *testing.T) {
	e := setup(t)
	_, rest, _ := strings.Cut(e.helm("part: hub", "template").stdout, "--resources=")
	kinds, _, _ := strings.Cut(rest, "\n")
	e.expectExit(e.cli("hub", "--help"), 0, "(default ["+kinds+"])")
}

func TestRolesOfTheHub(t *testing.T) {
	e := setupAlone(t)
	e.must(e.CreateNamespace(e.ctx, "shop", nil))
	// Each part's roles go to a user of that name.
	for _, part := range []string{"karmada", "member"} {
		out := e.helm(fmt.Sprintf("{part: %s, hub: {user: %[1]s, kinds: [widgets.example.com], secretNamespaces: [shop]}}", part), "template")
		e.expectExit(out, 0)
		e.must(e.ApplyYAML(e.ctx, "", []byte(out.stdout)))
	}
	type call = authorizationv1.ResourceAttributes
	rights := []struct {
		user    string
		call    call
		allowed bool
	}{
		{"karmada", call{Verb: "watch", Group: "example.com", Resource: "widgets"}, true},
		{"karmada", call{Verb: "update", Group: "example.com", Resource: "widgets"}, false},
		{"karmada", call{Verb: "list", Group: "apps", Resource: "deployments"}, false},
		{"karmada", call{Verb: "list", Resource: "serviceaccounts"}, true},
		{"karmada", call{Verb: "get", Resource: "secrets", Namespace: "shop"}, true},
		{"karmada", call{Verb: "list", Resource: "secrets", Namespace: "shop"}, false},
		{"karmada", call{Verb: "get", Resource: "secrets", Namespace: "karmada-cluster"}, false},
		{"karmada", call{Verb: "get", Group: "cluster.karmada.io", Resource: "clusters", Subresource: "proxy"}, true},
		{"karmada", call{Verb: "create", Group: "cluster.karmada.io", Resource: "clusters", Subresource: "proxy"}, false},
		{"karmada", call{Verb: "delete", Group: "work.karmada.io", Resource: "resourcebindings"}, false},
		{"karmada", call{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: testbed.Namespace, Name: "berth-hub"}, true},
		{"karmada", call{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: testbed.Namespace, Name: "berth"}, false},
		{"member", call{Verb: "watch", Resource: "pods"}, true},
		{"member", call{Verb: "delete", Resource: "pods"}, false},
		{"member", call{Verb: "get", Resource: "secrets", Namespace: "shop"}, false},
	}
	e.until(func() error {
		var errs []error
		for _, right := range rights {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: right.user, ResourceAttributes: &right.call}}
			if err := e.Objects.Create(e.ctx, review); err != nil || review.Status.Allowed != right.allowed {
				errs = append(errs, err, fmt.Errorf("want %+v", right))
			}
		}
		return errors.Join(errs...)
	})
}

func TestCertificateFilesAreReloaded(t *testing.T) {
	e := setup(t)
	certFile, keyFile := e.file("tls.crt", ""), e.file("tls.key", "")
	write := func(life time.Duration) {
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "berth-webhook.berth-system.svc", MaxAge: life})
		e.must(errors.Join(err, os.WriteFile(keyFile, keyPEM, 0o600), os.WriteFile(certFile, certPEM, 0o600)))
	}
	write(24 * time.Hour)
	webhook := e.own(e.StartWebhook(e.ctx, "--tls-cert-file", certFile, "--tls-private-key-file", keyFile))
	before := e.servedCertificate(webhook)
	write(48 * time.Hour)
	e.until(func() error {
		if e.servedCertificate(webhook) == before {
			return errors.New("still the old certificate")
		}
		return nil
	})
}

func TestOtherServerVersions(t *testing.T) {
	if options.APIServer != "" {
		t.Skip("this test chooses the version itself")
	}
	opts := options
	opts.APIServer = setup(t).file("kube-apiserver", fmt.Sprintf("#!/bin/sh\nexec %q kube-apiserver --emulated-version=1.34 \"$@\"\n", options.Sandbox))
	opts.ControlPlaneOnly = true
	cluster, err := testbed.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	e := newEnv(t, cluster)
	e.ns = "test"
	e.must(errors.Join(e.CreateNamespace(e.ctx, e.ns, nil), e.Install(e.ctx)))
	e.apply(mixedNodes()[0], mixedNodes()[1], pod("app", arm64Only))
	e.start().expectBound("app", 1, "arm")
	e.must(contains(e.berth.Output(), "Emulating Kubernetes 1.34"))
	e.expectExit(e.cli("explain", "-n", e.ns, "app"), 0, "is on node arm")

	ancient := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, `{"major": "1", "minor": "33+"}`) }))
	defer ancient.Close()
	e.expectExit(e.cli("scheduler", "--master", ancient.URL), 1, "is Kubernetes 1.33, and this Berth supports 1.34 to 1.37")
}
