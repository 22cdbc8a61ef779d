// Package admission writes Berth's verdicts into pods and templates as they are admitted, where the default
// scheduler, the DaemonSet controller and autoscalers see them too. It never denies a request.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// defaultTimeout is the API server's, for a request that does not state its own.
const defaultTimeout = 10 * time.Second

// change is one admission request. A route edits its pod or template, and may leave warnings for the user.
type change struct {
	workload.Workload
	// old is nil when the object is being created.
	old *workload.Workload
	// manager is the request's field manager.
	manager string
	// fromAPIServer is false for a caller that has not shown the route's secret. It may be anyone, and must be told nothing
	// that took a login or was learnt in a namespace.
	fromAPIServer bool
	warnings      []string
}

func (c *change) warn(format string, args ...any) {
	c.warnings = append(c.warnings, "berth: "+fmt.Sprintf(format, args...))
}

type route func(context.Context, *change)

// handler serves the routes, the probes and the metrics.
func (s *server) handler(ready func() bool) http.Handler {
	routes := map[string]route{
		"/constrain":                       aroundGate(func(ctx context.Context, c *change) { s.answering(c).constrain(ctx, c, asAffinity) }),
		"/jeopardy-nodeselector/multiarch": aroundGate(func(ctx context.Context, c *change) { s.answering(c).constrain(ctx, c, asJeopardy) }),
		"/schedule":                        func(ctx context.Context, c *change) { s.answering(c).schedule(ctx, c) },
		"/autoscale":                       func(ctx context.Context, c *change) { s.answering(c).autoscale(ctx, c) },
		"/autodetect":                      func(ctx context.Context, c *change) { s.answering(c).autodetect(ctx, c) },
	}
	mux := http.NewServeMux()
	for path, route := range routes {
		metrics.StartRoute(path)
		serve := func(w http.ResponseWriter, r *http.Request) {
			metrics.Admissions.WithLabelValues(path, s.admit(w, r, route)).Inc()
		}
		mux.HandleFunc("POST "+path, serve)
		mux.HandleFunc("POST "+path+"/{secret}", serve)
	}
	for _, path := range []string{"/{$}", "/jeopardy-nodeselector", "/jeopardy-nodeselector/{$}"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, struct {
				Routes []string `json:"routes"`
			}{slices.Sorted(maps.Keys(routes))})
		})
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", legacyregistry.Handler())
	return mux
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

// admit answers one request, and returns the result for the metrics.
func (s *server) admit(w http.ResponseWriter, r *http.Request, route route) string {
	review, status, err := readReview(w, r)
	if err == nil {
		// A third of the API server's timeout leaves it time to call twice, as it does after another webhook's change.
		timeout, parseErr := time.ParseDuration(r.URL.Query().Get("timeout"))
		if parseErr != nil || timeout <= 0 {
			timeout = defaultTimeout
		}
		if strings.HasPrefix(r.URL.Path, "/autodetect") { // The chart gives it half as long, and a registry is no faster for that.
			timeout = 2 * min(timeout, defaultTimeout)
		}
		ctx, cancel := context.WithTimeout(r.Context(), min(timeout, defaultTimeout)/3)
		defer cancel()
		review.Response, err = s.respond(ctx, review.Request, route, s.paths.has(r.URL.Path))
	}
	if errors.Is(err, errTooCostly) {
		review.Response, err = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: []string{fmt.Sprintf("berth: %.400s", err)}}, nil
	}
	if err != nil {
		klog.FromContext(r.Context()).V(2).Info("Refusing a request", "route", r.Pattern, "err", err)
		http.Error(w, err.Error(), status)
		return "refused"
	}
	review.Request = nil
	reply(w, review)
	if review.Response.Patch == nil {
		return "unchanged"
	}
	return "changed"
}

// readReview also returns the status to refuse the request with, should that be needed.
func readReview(w http.ResponseWriter, r *http.Request) (*admissionv1.AdmissionReview, int, error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != runtime.ContentTypeJSON {
		return nil, http.StatusUnsupportedMediaType, errors.New("the Content-Type must be application/json")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is larger than the limit of %d MiB", maxRequestBytes>>20)
	}
	if hasTooManyValues(body) {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the request has more than the limit of %d values", maxValues)
	}
	review := &admissionv1.AdmissionReview{}
	if err == nil {
		err = json.Unmarshal(body, review)
	}
	if err != nil {
		return nil, http.StatusBadRequest, fmt.Errorf("the body is not an AdmissionReview: %w", err)
	}
	if review.Kind != "AdmissionReview" || review.Request == nil {
		return nil, http.StatusBadRequest, errors.New("the body is not an AdmissionReview with a request")
	}
	if isTooLong(review.Request.Namespace) {
		return nil, http.StatusBadRequest, errors.New("the request's namespace is too long to be one")
	}
	return review, http.StatusBadRequest, nil
}

func (s *server) respond(ctx context.Context, req *admissionv1.AdmissionRequest, route route, fromAPIServer bool) (*admissionv1.AdmissionResponse, error) {
	response := &admissionv1.AdmissionResponse{UID: req.UID, Allowed: true}
	writes := req.Operation == admissionv1.Create || req.Operation == admissionv1.Update
	if !writes || req.SubResource != "" || req.Namespace == metav1.NamespaceSystem || req.Namespace == s.Namespace {
		return response, nil
	}
	if req.Kind.Group == v1alpha1.SchemeGroupVersion.Group && req.Kind.Kind == "PodMove" {
		return s.answerProbe(ctx, response), nil
	}
	object, err := decode(req, req.Object)
	if err != nil || object == nil {
		return response, err
	}
	var options metav1.UpdateOptions
	_ = json.Unmarshal(req.Options.Raw, &options) // A request may have none.
	c := &change{Workload: *object, manager: options.FieldManager, fromAPIServer: fromAPIServer}
	if req.Operation == admissionv1.Update {
		if c.old, err = decode(req, req.OldObject); err != nil {
			return nil, err
		}
	}
	if response.Patch, err = patchFor(c.Workload, func() { route(ctx, c) }); response.Patch != nil {
		response.PatchType = ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	response.Warnings = c.warnings
	return response, err
}

// decode returns nil for an object that is no workload.
func decode(req *admissionv1.AdmissionRequest, raw runtime.RawExtension) (*workload.Workload, error) {
	obj, err := scheme.Scheme.New(schema.GroupVersionKind(req.Kind))
	if _, ok := workload.Of(obj); err != nil || !ok {
		return nil, nil //nolint:nilerr // A kind that is unknown is no workload.
	}
	w, err := decodeWorkload(raw.Raw, obj)
	if errors.Is(err, errTooCostly) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the request does not hold a valid %s: %w", req.Kind.Kind, err)
	}
	w.SetNamespace(req.Namespace)
	return &w, nil
}
