package rebalance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// harness is a controller with real informers and a real simulator, over objects in memory. Nothing else acts on them.
type harness struct {
	testing.TB
	*Controller
	store *fake.Clientset

	mu       sync.Mutex
	version  int
	requests []string
	moves    map[string]*v1alpha1.PodMove
	statuses map[string]v1alpha1.SchedulePolicyStatus
	// intercept answers an eviction in the server's place, unless it returns nil.
	intercept func(r *http.Request) *apierrors.StatusError
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHarness(t testing.TB, objects ...runtime.Object) *harness {
	h := &harness{TB: t, store: fake.NewSimpleClientset(), moves: map[string]*v1alpha1.PodMove{}, statuses: map[string]v1alpha1.SchedulePolicyStatus{}}
	var policies []v1alpha1.SchedulePolicy
	for _, obj := range objects {
		if policy, ok := obj.(*v1alpha1.SchedulePolicy); ok {
			policies = append(policies, *policy)
		} else {
			must(0, h.store.Tracker().Add(obj))
		}
	}
	server := httptest.NewServer(h.api())
	t.Cleanup(server.Close)
	ctx, factory, parts := t.Context(), informers.NewSharedInformerFactory(h.store, 0), &wiring.Parts{}
	must(0, parts.Init(klog.Background(), factory, simulate.FixedPolicies(policies), registry.Options{}))
	sim := must(simulate.New(ctx, parts, must(configfile.Load("")), must(upstream.OfflineSources(ctx, h.store, factory))))
	args, recorder := parts.Spread(apis.SchedulerName).Args, &events.FakeRecorder{}
	args.Rebalance.EvictionsPerMinute = 6000
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	h.Controller = New(Options{
		Informers: factory, Resolver: parts.Resolver, Simulator: sim, Profiles: map[string]*config.WeightedSpreadArgs{apis.SchedulerName: args}, Namespace: "berth",
		Moves:  must(history.NewClient(&rest.Config{Host: server.URL, QPS: -1})),
		Client: client, GateClient: client, Events: recorder, Clock: clock.RealClock{},
		Status: status.NewUpdater(parts.Resolver, h, recorder, clock.RealClock{}),
		Owners: func(context.Context, string, metav1.OwnerReference) (map[string]string, error) {
			return nil, errors.New("forbidden")
		},
	})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return h
}

func (h *harness) UpdateStatus(_ context.Context, policy *v1alpha1.SchedulePolicy, _ metav1.UpdateOptions) (*v1alpha1.SchedulePolicy, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.statuses[policy.Name] = policy.Status
	return policy, nil
}

// api serves the requests that the rebalancer makes, from the store.
func (h *harness) api() http.Handler {
	mux, core, apps := http.NewServeMux(), h.store.CoreV1(), h.store.AppsV1()
	handle := func(pattern string, answer func(r *http.Request, namespace, name string, body []byte) (runtime.Object, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			obj, err := answer(r, r.PathValue("namespace"), r.PathValue("name"), must(io.ReadAll(r.Body)))
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			if refusal := (*apierrors.StatusError)(nil); errors.As(err, &refusal) {
				w.WriteHeader(int(refusal.ErrStatus.Code))
				obj = &refusal.ErrStatus
			}
			_ = scheme.Codecs.LegacyCodec(v1.SchemeGroupVersion, appsv1.SchemeGroupVersion).Encode(obj, w)
		})
	}
	list := func(r *http.Request, namespace, _ string, _ []byte) (runtime.Object, error) {
		return core.Pods(namespace).List(r.Context(), metav1.ListOptions{LabelSelector: r.FormValue("labelSelector")})
	}
	handle("GET /api/v1/pods", list)
	handle("GET /api/v1/namespaces/{namespace}/pods", list)
	handle("PATCH /api/v1/namespaces/{namespace}/pods/{name}", func(r *http.Request, namespace, name string, patch []byte) (runtime.Object, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.version++
		patch = regexp.MustCompile(`"resourceVersion":"\d*"`).ReplaceAll(patch, fmt.Appendf(nil, `"resourceVersion":"%d"`, 1+h.version))
		return core.Pods(namespace).Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	handle("POST /api/v1/namespaces/{namespace}/pods/{name}/eviction", func(r *http.Request, namespace, name string, _ []byte) (runtime.Object, error) {
		if h.intercept != nil {
			if err := h.intercept(r); err != nil {
				return nil, err
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.requests = append(h.requests, strings.TrimSpace(name+" "+r.FormValue("dryRun"))); r.FormValue("dryRun") != "" {
			return &metav1.Status{}, nil
		}
		return &metav1.Status{}, core.Pods(namespace).Delete(r.Context(), name, metav1.DeleteOptions{})
	})
	handle("GET /apis/apps/v1/namespaces/{namespace}/replicasets/{name}", func(r *http.Request, namespace, name string, _ []byte) (runtime.Object, error) {
		return apps.ReplicaSets(namespace).Get(r.Context(), name, metav1.GetOptions{})
	})
	handle("PATCH /apis/apps/v1/namespaces/{namespace}/replicasets/{name}/status", func(r *http.Request, namespace, name string, patch []byte) (runtime.Object, error) {
		return apps.ReplicaSets(namespace).Patch(r.Context(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	})
	handle("PATCH /apis/apps/v1/namespaces/{namespace}/deployments/{name}", func(r *http.Request, namespace, name string, patch []byte) (runtime.Object, error) {
		return apps.Deployments(namespace).Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	mux.HandleFunc("/apis/berth.dev/v1alpha1/", h.servePodMoves)
	return mux
}

// servePodMoves has a watch that shows nothing, so the controller must go by its own writes.
func (h *harness) servePodMoves(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	if r.FormValue("watch") != "" {
		select {
		case <-r.Context().Done():
		case <-h.Context().Done():
		}
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch r.Method {
	case http.MethodGet:
		list := &v1alpha1.PodMoveList{TypeMeta: metav1.TypeMeta{APIVersion: "berth.dev/v1alpha1", Kind: "PodMoveList"}}
		for _, m := range h.moves {
			list.Items = append(list.Items, *m)
		}
		_ = json.NewEncoder(w).Encode(list)
	case http.MethodDelete:
		delete(h.moves, path.Base(r.URL.Path))
	default:
		m := &v1alpha1.PodMove{}
		must(0, json.NewDecoder(r.Body).Decode(m))
		m.ResourceVersion, h.moves[m.Name] = "1", m
		_ = json.NewEncoder(w).Encode(m)
	}
}

// phases lists those of the PodMoves, in order of name.
func (h *harness) phases() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var phases []string
	for _, name := range slices.Sorted(maps.Keys(h.moves)) {
		phases = append(phases, string(h.moves[name].Status.Phase))
	}
	return strings.Join(phases, " ")
}

// until waits for a function to return the text that is wanted.
func (h *harness) until(want string, get func() string) {
	h.Helper()
	var got string
	if wait.PollUntilContextTimeout(h.Context(), 2*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		got = get()
		return got == want, nil
	}) != nil {
		h.Fatalf("got %q, want %q", got, want)
	}
}

// evictions lists the evictions so far, a dry run with the word All.
func (h *harness) evictions() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.requests, ", ")
}

func (h *harness) reason(policy string) func() string {
	return func() string {
		h.mu.Lock()
		defer h.mu.Unlock()
		return ptr.Deref(meta.FindStatusCondition(h.statuses[policy].Conditions, v1alpha1.ConditionBalanced), metav1.Condition{}).Reason
	}
}

// pod describes who owns a pod, and its labels.
func (h *harness) pod(name string) func() string {
	return func() string {
		pod, err := h.store.CoreV1().Pods("shop").Get(h.Context(), name, metav1.GetOptions{})
		if err != nil {
			return "gone"
		}
		var owners []string
		for _, ref := range pod.OwnerReferences {
			owners = append(owners, fmt.Sprintf("%s:%t", ref.Kind, ptr.Deref(ref.Controller, false)))
		}
		return fmt.Sprint(owners, " ", labels.Set(pod.Labels))
	}
}

func (h *harness) conditions(set string) func() string {
	return func() string {
		var reasons []string
		for _, c := range must(h.store.AppsV1().ReplicaSets("shop").Get(h.Context(), set, metav1.GetOptions{})).Status.Conditions {
			reasons = append(reasons, c.Reason)
		}
		slices.Sort(reasons)
		return strings.Join(reasons, " ")
	}
}
