package admission

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestRequests(t *testing.T) {
	w := start(t)
	review := func(namespace, kind, object string) string {
		return fmt.Sprintf(`{"kind": "AdmissionReview", "request": {"operation": "CREATE", "namespace": %q, "kind": {"version": "v1", "kind": %q}, "object": %s}}`,
			namespace, kind, object)
	}
	object := string(raw(pod(amd64Only).Object).Raw)
	for body, want := range map[string]string{
		review("shop", "Pod", object):          `"patchType":"JSONPatch"`,
		review("kube-system", "Pod", object):   `"allowed":true}`,
		review("berth-system", "Pod", object):  `"allowed":true}`,
		review("shop", "Secret", object):       `"allowed":true}`,
		review("shop", "Pod", `{"spec": 7}`):   "400 the request does not hold a valid Pod",
		"{":                                    "400 the body is not an AdmissionReview",
		"{}":                                   "400 the body is not an AdmissionReview with a request",
		strings.Repeat(" ", maxRequestBytes+1): "413 the request is larger than the limit of 7 MiB",
	} {
		answer := w.serve(http.MethodPost, constrainRoute, runtime.ContentTypeJSON, []byte(body))
		if got := fmt.Sprint(answer.Code, " ", answer.Body); !strings.Contains(got, want) {
			t.Errorf("%.200s got %s, want %s", body, got, want)
		}
	}
	if answer := w.serve(http.MethodPost, constrainRoute, "text/plain", nil); answer.Code != http.StatusUnsupportedMediaType {
		t.Errorf("plain text got %d", answer.Code)
	}
	for path, want := range map[string]string{"/": jeopardyRoute, "/healthz": "ok", "/readyz": "ok", "/metrics": `result="refused"`} {
		if answer := w.serve(http.MethodGet, path, "", nil); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("GET %s: %d %.200s", path, answer.Code, answer.Body)
		}
	}
}

func TestAHungRegistryDoesNotHoldTheAnswer(t *testing.T) {
	w := start(t)
	w.create(pod(amd64Only))
	w.registry.SetFault(images.Hang)
	w.route += "?timeout=300ms"
	w.expect(w.create(pod(multi, beside(amd64Only))), linuxAMD64)
	w.expectWarning("are unknown")
}
