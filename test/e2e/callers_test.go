package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// review is the request that the API server would send for a new pod.
func review(namespace, object string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "CREATE",
  "namespace": %q, "kind": {"version": "v1", "kind": "Pod"}, "object": %s}}`, namespace, object)
}

// expectTakenForAPIServer waits until the replica that the API server calls reads a pod's pull secret.
func (e *env) expectTakenForAPIServer() {
	e.Helper()
	name := strings.ToLower(rand.Text())
	e.until(func() error {
		e.in("constrained").admitted(pod("p", amd64Only, spec("imagePullSecrets: [{name: %s}]", name)))
		if !slices.ContainsFunc(e.calls(), func(c testbed.Call) bool { return c.Resource == "secrets" && c.Name == name }) {
			return errors.New("the webhook reads no pull secret for the API server")
		}
		return nil
	})
}

func TestOnlyTheAPIServerGetsAnswersThatNeedALogin(t *testing.T) {
	e := setup(t)
	e = e.in(e.namespace(apis.LabelConstrain))
	tenants, operators := e.registry(images.Basic), e.registry(images.Basic)
	var private []string
	for _, r := range []*images.Registry{tenants, operators} {
		r.SetPassword("ann", "pw")
		image, _ := r.Push("private/app:1", images.Single("linux/amd64"))
		private = append(private, image)
	}
	e.apply(pullSecret("pull", tenants.Host, "pw"))
	e.settings.Images.DockerConfigFile = e.file("config.json", dockerConfig(operators.Host, "ann", "pw"))

	for _, replica := range []*testbed.Process{e.startWebhook(), e.startWebhook()} {
		e.must(e.RouteTo(e.ctx, replica))
		ask := func(path, image string) string {
			return e.post(replica, path, runtime.ContentTypeJSON,
				review(e.ns, fmt.Sprintf(`{"spec": {"imagePullSecrets": [{"name": "pull"}], "containers": [{"name": "a", "image": %q}]}}`, image)))
		}
		for _, image := range private {
			e.until(func() error { // From now on the answer is cached too.
				before, err := e.Metric(e.ctx, replica, "berth_webhook_requests_total")
				terms := required(e.admitted(pod("p", image, spec("imagePullSecrets: [{name: pull}]"))))
				after, _ := e.Metric(e.ctx, replica, "berth_webhook_requests_total")
				return errors.Join(err, equal(terms, linuxAMD64), equal(after > before, true))
			})
			for _, path := range []string{"/constrain", "/constrain/wrong", "/jeopardy-nodeselector/multiarch", "/autoscale"} {
				if answer := ask(path, image); strings.Contains(answer, "patch") || !strings.Contains(answer, "are unknown") {
					t.Errorf("%s tells of %s: %s", path, image, answer)
				}
				e.must(contains(ask(path, amd64Only), "JSONPatch"))
			}
		}
	}
}

func TestAWebhookRunByHandConstrainsPublicImages(t *testing.T) {
	e := setupAlone(t)
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	e.must(err)
	config, err := e.settings.YAML()
	e.must(err)
	ports, err := testbed.FreePorts(1)
	e.must(err)
	address := "127.0.0.1:" + ports[0]
	e.own(e.Spawn("berth-webhook", options.Berth, "webhook", "--kubeconfig", e.Kubeconfig, "--config", e.file("config.yaml", string(config)),
		"--listen", address, "--tls-cert-file", e.file("tls.crt", string(chain)), "--tls-private-key-file", e.file("tls.key", string(key))))
	e.apply(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: named("mine"), Webhooks: []registrationv1.MutatingWebhook{{
		Name: "constrain.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone), FailurePolicy: new(registrationv1.Ignore),
		ClientConfig: registrationv1.WebhookClientConfig{URL: new("https://" + address + "/constrain"), CABundle: chain},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{string(v1.ResourcePods)}},
		}},
	}}})
	e.until(func() error { return equal(required(e.admitted(pod("p", amd64Only))), linuxAMD64) })
}
