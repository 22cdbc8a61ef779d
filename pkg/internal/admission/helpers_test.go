package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	constrainRoute = "/constrain"
	jeopardyRoute  = "/jeopardy-nodeselector/multiarch"

	amd64Only  = "registry.test/amd64-only:1"
	arm64Only  = "registry.test/arm64-only:1"
	amd64Index = "registry.test/blog:1"
	multi      = "registry.test/multi:1"
	wasm       = "registry.test/spin-hello:1"
	// unreadable is in a registry that the webhook may not ask.
	unreadable = "mirror.test/app:1"

	linuxAMD64 = "os=linux,arch=amd64"
	linuxARM64 = "os=linux,arch=arm64"
	linuxAll   = "os=linux,arch=amd64|arm|arm64"
)

// webhook is one replica, with a fake cluster and a registry of its own.
type webhook struct {
	testing.TB
	*server
	registry *images.Registry
	route    string
	// manager is the field manager of the requests, and last the answer to the latest.
	manager string
	last    *admissionv1.AdmissionResponse
}

func start(t testing.TB, objects ...runtime.Object) *webhook {
	t.Helper()
	for _, object := range objects {
		if meta, ok := object.(metav1.Object); ok && meta.GetUID() == "" {
			meta.SetUID(types.UID(meta.GetName())) // As ownedBy has it.
		}
	}
	return startWith(t, fake.NewClientset(objects...))
}

func startWith(t testing.TB, client *fake.Clientset) *webhook {
	t.Helper()
	w := &webhook{TB: t, registry: images.Start(images.Open, false), route: constrainRoute}
	t.Cleanup(w.registry.Close)
	for name, content := range images.Samples {
		w.registry.Push(name, content)
	}
	config, err := configfile.Parse(fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - name: ImagePlatform
    args: {allowedRegistries: [%[1]q], registries: [{host: %[1]q, plainHTTP: true}, {host: registry.test, mirrors: [{url: %[2]q}]}]}`, w.registry.Host, w.registry.URL()))
	w.must(err)
	w.server, err = newServer(Options{Config: config, Namespace: "berth-system"}, client)
	w.must(err)
	w.must(w.watchPolicies(t.Context(), simulate.FixedPolicies(nil)))
	go w.nodes.run(t.Context())
	w.until(w.nodes.settled)
	return w
}

// inOutage returns a new replica that knows nothing, and whose registry refuses it.
func inOutage(t *testing.T, objects ...runtime.Object) *webhook {
	t.Helper()
	w := start(t, objects...)
	w.registry.SetFault(images.Fail(http.StatusForbidden))
	return w
}

// in returns the same replica for a subtest.
func (w *webhook) in(t *testing.T) *webhook {
	other := *w
	other.TB = t
	return &other
}

func (w *webhook) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *webhook) until(condition func() bool) {
	w.Helper()
	w.must(wait.PollUntilContextTimeout(w.Context(), time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) { return condition(), nil }))
}

func (w *webhook) serve(method, path, contentType string, body []byte) *httptest.ResponseRecorder {
	req, recorder := httptest.NewRequest(method, path, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", contentType)
	w.handler(func() bool { return true }).ServeHTTP(recorder, req)
	return recorder
}

func raw[T any](value T) runtime.RawExtension {
	text, _ := json.Marshal(value)
	return runtime.RawExtension{Raw: text}
}

func (w *webhook) create(object workload.Workload) workload.Workload {
	w.Helper()
	return w.send(&admissionv1.AdmissionRequest{Operation: admissionv1.Create}, object)
}

func (w *webhook) update(old, object workload.Workload) workload.Workload {
	w.Helper()
	return w.send(&admissionv1.AdmissionRequest{Operation: admissionv1.Update, OldObject: raw(old.Object)}, object)
}

// send does what an API server does, and returns a patched copy of the object.
func (w *webhook) send(req *admissionv1.AdmissionRequest, object workload.Workload) workload.Workload {
	w.Helper()
	kinds, _, err := scheme.Scheme.ObjectKinds(object.Object)
	w.must(err)
	req.Kind, req.Namespace = metav1.GroupVersionKind(kinds[0]), object.GetNamespace()
	req.Object, req.Options = raw(object.Object), raw(metav1.UpdateOptions{FieldManager: w.manager})
	review := admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{Kind: "AdmissionReview"}, Request: req}
	answer := w.serve(http.MethodPost, w.route, runtime.ContentTypeJSON, raw(review).Raw)
	if json.Unmarshal(answer.Body.Bytes(), &review) != nil || !review.Response.Allowed {
		w.Fatalf("the answer is %d %s", answer.Code, answer.Body)
	}
	w.last = review.Response
	text := req.Object.Raw
	if w.last.Patch != nil {
		patch, err := jsonpatch.DecodePatch(w.last.Patch)
		w.must(err)
		text, err = patch.Apply(text)
		w.must(err)
	}
	patched, err := scheme.Scheme.New(kinds[0])
	w.must(err)
	w.must(json.Unmarshal(text, patched))
	return view(patched)
}

// expect compares an object's required terms, written as "a=1,b=2|3 or !a or name=n".
func (w *webhook) expect(object workload.Workload, want string) {
	w.Helper()
	var terms []string
	for _, term := range workload.RequiredTerms(object.PodSpec) {
		var parts []string
		for _, e := range append(term.MatchExpressions, term.MatchFields...) {
			key := e.Key[strings.LastIndexAny(e.Key, "/.")+1:]
			if e.Operator == v1.NodeSelectorOpDoesNotExist {
				parts = append(parts, "!"+key)
			} else {
				parts = append(parts, key+"="+strings.Join(e.Values, "|"))
			}
		}
		terms = append(terms, strings.Join(parts, ","))
	}
	if got := strings.Join(terms, " or "); got != want {
		w.Errorf("requires %.300q, want %.300q", got, want)
	}
}

// expectWarning wants the last answer to hold a warning with the text, or none if it is empty.
func (w *webhook) expectWarning(want string) {
	w.Helper()
	if got := strings.Join(w.last.Warnings, "\n"); !strings.Contains(got, want) || (want == "" && got != "") {
		w.Errorf("warned %q, want %q", got, want)
	}
}

func (w *webhook) expectSameTemplate(before, after workload.Workload) {
	w.Helper()
	if diff := cmp.Diff(*before.PodMeta, *after.PodMeta) + cmp.Diff(before.PodSpec, after.PodSpec); diff != "" {
		w.Errorf("the template changed:\n%s", diff)
	}
}

func isOpen(object workload.Workload, node *v1.Node) bool {
	open, _ := nodeaffinity.GetRequiredNodeAffinity(object.Pod()).Match(node)
	return open
}

func view(object runtime.Object) workload.Workload {
	w, _ := workload.Of(object)
	return w
}

type edit func(workload.Workload)

// edited returns a changed copy.
func edited(object workload.Workload, edits ...edit) workload.Workload {
	object = view(object.DeepCopyObject())
	for _, edit := range edits {
		edit(object)
	}
	return object
}

func build(object runtime.Object, image string, edits ...edit) workload.Workload {
	w := view(object)
	w.SetNamespace("shop")
	w.PodSpec.Containers = []v1.Container{{Name: "main", Image: image}}
	return edited(w, edits...)
}

func pod(image string, edits ...edit) workload.Workload {
	return build(&v1.Pod{}, image, edits...)
}

func daemonSet(image string, edits ...edit) workload.Workload {
	return build(&appsv1.DaemonSet{}, image, edits...)
}

func running(image string) edit {
	return func(w workload.Workload) { w.PodSpec.Containers[0].Image = image }
}

func beside(image string) edit {
	return func(w workload.Workload) {
		w.PodSpec.Containers = append(w.PodSpec.Containers, v1.Container{Name: fmt.Sprint("sidecar-", len(w.PodSpec.Containers)), Image: image})
	}
}

// spec merges YAML into the pod's spec.
func spec(text string) edit {
	return func(w workload.Workload) { utilruntime.Must(yaml.UnmarshalStrict([]byte(text), w.PodSpec)) }
}

func annotated(key, value string) edit {
	return func(w workload.Workload) { metav1.SetMetaDataAnnotation(w.PodMeta, key, value) }
}

func labelled(key, value string) edit {
	return func(w workload.Workload) { metav1.SetMetaDataLabel(w.PodMeta, key, value) }
}

// requiring gives each requirement a term.
func requiring(requirements ...v1.NodeSelectorRequirement) edit {
	return func(w workload.Workload) {
		var terms []v1.NodeSelectorTerm
		for _, r := range requirements {
			terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r}})
		}
		workload.SetRequiredTerms(w.PodSpec, terms)
	}
}

func ownedBy(apiVersion, kind, name string) edit {
	return func(w workload.Workload) {
		w.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: ptr.To(true)}})
	}
}

func managedBy(manager string, operation metav1.ManagedFieldsOperationType, fields string) edit {
	return func(w workload.Workload) {
		w.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, Operation: operation, FieldsV1: metav1.NewFieldsV1(fields)}})
	}
}

// restarted changes a template in a way that has no bearing on where it runs.
var restarted = annotated("kubectl.kubernetes.io/restartedAt", "now")

// node returns a node with the labels that are not empty, and with the platforms that it emulates.
func node(name, os, arch string, emulated ...string) *v1.Node {
	n := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelOSStable: os, v1.LabelArchStable: arch}}}
	maps.DeleteFunc(n.Labels, func(_, value string) bool { return value == "" })
	n.Status.NodeInfo.ContainerRuntimeVersion = "containerd://2.1.4"
	if len(emulated) > 0 {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, apis.AnnotationExtraPlatforms, strings.Join(emulated, ","))
	}
	return n
}
