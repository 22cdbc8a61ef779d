package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// replaceLater registers a webhook that is called after Berth's, and that replaces one image in the namespace's pods and DaemonSets.
func (e *env) replaceLater(from, to string) {
	e.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var asPod v1.Pod
		var asSet appsv1.DaemonSet
		_ = json.NewDecoder(r.Body).Decode(&review)
		_, _ = json.Unmarshal(review.Request.Object.Raw, &asPod), json.Unmarshal(review.Request.Object.Raw, &asSet)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		for path, spec := range map[string]v1.PodSpec{"/spec": asPod.Spec, "/spec/template/spec": asSet.Spec.Template.Spec} {
			for i, container := range spec.Containers {
				if container.Image == from {
					review.Response.PatchType = ptr.To(admissionv1.PatchTypeJSONPatch)
					review.Response.Patch = fmt.Appendf(nil, `[{"op": "replace", "path": "%s/containers/%d/image", "value": %q}]`, path, i, to)
				}
			}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	e.Cleanup(server.Close)
	ca, err := cert.EncodeCertificates(server.Certificate())
	e.must(err)
	later := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: named("later"), Webhooks: []registrationv1.MutatingWebhook{{
		Name: "later.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone),
		ClientConfig:      registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: e.ns}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"", "apps"}, APIVersions: []string{"v1"}, Resources: []string{"pods", "daemonsets"}},
		}},
	}}}
	e.apply(later)
	e.Cleanup(func() { e.remove(later) })
	e.until(func() error { return contains(e.admitted(pod("p", from)).Containers[0].Image, to) })
}

func TestASidecarFromALaterWebhookIsCounted(t *testing.T) {
	e := setup(t)
	e.startWebhook()
	e = e.in(e.namespace(apis.LabelConstrain))
	e.replaceLater("auto", arm64Only)
	e.expectRequired(e.admitted(pod("injected", multi, beside("auto"))), "os=linux,arch=arm64")
}

func TestTheConstraintOutlivesALaterWebhooksRename(t *testing.T) {
	const mirrored = "node-local.test/amd64-only:1"
	e := setup(t)
	e.startWebhook()
	e = e.in(e.namespace(apis.LabelConstrain))
	e.replaceLater(amd64Only, mirrored)
	renamed := pod("p", amd64Only)
	e.expectRequired(e.admitted(renamed), linuxAMD64)

	// A copy has the record too, but its image is the user's choice.
	copied := pod("copy", "elsewhere.test/app:1", annotated(apis.AnnotationConstrained, renamed.Annotations[apis.AnnotationConstrained]))
	copied.Spec.Affinity = renamed.Spec.Affinity
	e.expectRequired(e.admitted(copied), "")

	file := e.manifest(daemonSet("agent", amd64Only))
	for _, step := range []struct {
		args       []string
		generation int64
		want       string
	}{
		{[]string{"apply", "-f", "-"}, 1, linuxAMD64},
		{[]string{"apply", "-f", "-"}, 1, linuxAMD64},
		{[]string{"replace", "-f", "-"}, 1, linuxAMD64},
		{[]string{"set", "env", "daemonset/agent", "A=b"}, 2, linuxAMD64},
		{[]string{"set", "image", "daemonset/agent", "main=elsewhere.test/app:1"}, 3, ""},
		{[]string{"set", "image", "daemonset/agent", "main=" + amd64Only}, 4, linuxAMD64},
	} {
		e.expectExit(e.kubectl(file, step.args...), 0)
		stored := &appsv1.DaemonSet{}
		e.must(e.Objects.Get(e.ctx, client.ObjectKey{Namespace: e.ns, Name: "agent"}, stored))
		if got := required(&stored.Spec.Template.Spec); got != step.want || stored.Generation != step.generation {
			t.Errorf("after %v, generation %d requires %q", step.args, stored.Generation, got)
		}
	}
}
