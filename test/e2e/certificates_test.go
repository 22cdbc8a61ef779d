package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed"
)

const webhookHost = "berth-webhook.berth-system.svc"

// issue stores a new certificate in a Secret, and returns a PEM that holds its CA.
func (e *env) issue(name string) []byte {
	e.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey(webhookHost, nil, nil)
	e.must(err)
	secret := &v1.Secret{ObjectMeta: ofRelease(name), Type: v1.SecretTypeTLS, Data: map[string][]byte{v1.TLSCertKey: chain, v1.TLSPrivateKeyKey: key, "ca.crt": chain}}
	e.apply(secret)
	return chain
}

// playCertManager issues the release's Certificate, and adds its CA as cainjector does with CAInjectorMerging.
func (e *env) playCertManager() {
	e.Helper()
	name := e.kubectl("", "get", "certificate", "berth-webhook", "-n", testbed.Namespace, "-o", "jsonpath={.spec.secretName}").stdout
	ca := e.issue(name)
	e.until(func() error {
		hooks := e.webhookConfiguration()
		e.must(equal(hooks.Annotations["cert-manager.io/inject-ca-from"], "berth-system/berth-webhook"))
		for i := range hooks.Webhooks {
			config := &hooks.Webhooks[i].ClientConfig
			config.CABundle = slices.Concat(config.CABundle, []byte("\n"), ca)
		}
		return e.Objects.Update(e.ctx, hooks, client.FieldOwner("cert-manager-cainjector"))
	})
}

func (e *env) served(webhook *testbed.Process) *x509.Certificate {
	e.Helper()
	conn, err := tls.Dial("tcp", webhook.Address, &tls.Config{InsecureSkipVerify: true})
	e.must(err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

// trusts returns why the API server would refuse a certificate under this configuration.
func trusts(hooks *registrationv1.MutatingWebhookConfiguration, served *x509.Certificate) error {
	for _, hook := range hooks.Webhooks {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(hook.ClientConfig.CABundle)
		if _, err := served.Verify(x509.VerifyOptions{Roots: roots, DNSName: webhookHost}); err != nil {
			return fmt.Errorf("%s at generation %d: %w", hook.Name, hooks.Generation, err)
		}
	}
	return nil
}

// expectTrustedThroughout wants every version of the webhook configuration, while something is done, to trust a certificate.
func (e *env) expectTrustedThroughout(served *x509.Certificate, do func()) {
	e.Helper()
	hooks := e.webhookConfiguration()
	versions, err := e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Watch(e.ctx, metav1.SingleObject(hooks.ObjectMeta))
	e.must(err)
	defer versions.Stop()
	do()
	for last := e.webhookConfiguration().Generation; hooks.Generation < last; {
		event := <-versions.ResultChan()
		var ok bool
		if hooks, ok = event.Object.(*registrationv1.MutatingWebhookConfiguration); !ok {
			e.Fatalf("the watch gave %v", event)
		}
		e.must(trusts(hooks, served))
	}
}

func TestSwitchingTheSourceOfTheCertificate(t *testing.T) {
	e := forRelease(t, zoned("a1")...)
	e.mayBeForbidden = true // Old pods outlive the rights that only their source needs.
	for kind, plural := range map[string]string{"Certificate": "certificates", "Issuer": "issuers"} {
		e.expectExit(e.kubectl(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.cert-manager.io}
spec: {group: cert-manager.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`,
			kind, plural), "apply", "-f", "-"), 0)
	}
	common := e.chartConfig("") + "webhook: {replicas: 1, certificate: %s}"
	values := map[string]string{
		"self":         fmt.Sprintf(common, "{source: self}"),
		"cert-manager": fmt.Sprintf(common, "{source: cert-manager}"),
		"secret":       fmt.Sprintf(common, fmt.Sprintf("{source: secret, secretName: mine, caBundle: %q}", e.issue("mine"))),
	}
	var webhook *testbed.Process
	var former *x509.Certificate
	moveTo := func(source string) {
		e.Log("to", source)
		e.upgrade(values[source])
		if source == "cert-manager" {
			e.playCertManager()
		}
		next := e.own(e.launch(e.rolledOut("webhook")[0]))
		e.must(trusts(e.webhookConfiguration(), e.served(next)))
		e.expectAnswer(next)
		e.expectTakenForAPIServer()
		if webhook != nil {
			webhook.Stop()
		}
		webhook = next
	}
	switchTo := func(sources ...string) {
		for _, source := range sources {
			former = e.served(webhook)
			e.expectTrustedThroughout(former, func() { moveTo(source) })
		}
	}
	// The next upgrade ends the trust in the former source.
	settle := func(source string) {
		e.expectTrustedThroughout(e.served(webhook), func() {
			e.upgrade(values[source])
			e.until(func() error {
				if trusts(e.webhookConfiguration(), former) == nil {
					return errors.New("the former certificate is still trusted")
				}
				return nil
			})
		})
	}
	moveTo("self")
	switchTo("secret", "cert-manager", "self")
	settle("self")
	switchTo("cert-manager", "secret")
	settle("secret")
	switchTo("self")
}
