package custom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
)

const api = `"apiVersion": "work.karmada.io/v1alpha2"`

func binding(name, spec, status string) string {
	return fmt.Sprintf(`{%s, "kind": "ResourceBinding", "metadata": {"name": %q}, "spec": {%s "schedulerName": "berth"}, "status": %s}`, api, name, spec, status)
}

// serve answers with the bad binding, and in a list or a watch with a good one after it.
func serve(t *testing.T, bad string) *karmada.Client {
	good := binding("good", `"replicas": 3,`, "{}")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Query().Has("watch"):
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s} {"type": "ADDED", "object": %s}`, bad, good)
			fmt.Fprint(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "reason": "Expired"}}`)
		case strings.HasSuffix(r.URL.Path, "/bad"):
			fmt.Fprint(w, bad)
		default:
			fmt.Fprintf(w, `{%s, "kind": "ResourceBindingList", "metadata": {"resourceVersion": "7", "continue": "more"}, "items": [%s, %s]}`, api, bad, good)
		}
	}))
	t.Cleanup(server.Close)
	client, err := karmada.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAnObjectThatDoesNotFitItsTypeFailsNoRequest(t *testing.T) {
	for _, tc := range []struct{ spec, status, field, message string }{
		{`"replicas": 9999999999,`, "{}", "spec.replicas", "spec.replicas: want int32, got number 9999999999"},
		{`"clusters": [{"name": "a", "replicas": 55.00000000000001}],`, "{}", "spec.clusters", "55.00000000000001"},
		{`"replicaRequirements": {"resourceRequest": {"cpu": "1e-2000000000"}},`, "{}", "spec.replicaRequirements", "exponent"},
		{"", `{"lastScheduledTime": "2026-01-01t00:00:00z"}`, "status.lastScheduledTime", "parsing time"},
		{"", `[]`, "status", "got array"},
	} {
		t.Run(tc.field, func(t *testing.T) {
			client := serve(t, binding("bad", tc.spec, tc.status)).Bindings("shop")
			got, getErr := client.Get(t.Context(), "bad", metav1.GetOptions{})
			list, listErr := client.List(t.Context(), metav1.ListOptions{})
			watcher, watchErr := client.Watch(t.Context(), metav1.ListOptions{})
			if getErr != nil || listErr != nil || watchErr != nil || list.ResourceVersion != "7" || list.Continue != "more" {
				t.Fatal(getErr, listErr, watchErr, list)
			}
			defer watcher.Stop()
			next := func() *karmada.ResourceBinding { return (<-watcher.ResultChan()).Object.(*karmada.ResourceBinding) }
			for _, bad := range []*karmada.ResourceBinding{got, &list.Items[0], next()} {
				fault := custom.FaultOf(bad)
				if fault == nil || fmt.Sprint(fault.Fields) != "["+tc.field+"]" || !strings.Contains(fault.Error(), tc.message) {
					t.Fatalf("the fault is %#v", fault)
				}
				if !fault.Touches(tc.field+".inner") || fault.Touches("spec.replica") || bad.Name != "bad" || bad.Spec.SchedulerName != "berth" || bad.Spec.Clusters != nil {
					t.Errorf("read %+v", bad)
				}
				if len(apivalidation.ValidateAnnotations(bad.Annotations, nil)) == 0 {
					t.Error("an API server would store it without its unread fields")
				}
			}
			for _, good := range []*karmada.ResourceBinding{&list.Items[1], next()} {
				if custom.FaultOf(good) != nil || good.Spec.Replicas != 3 {
					t.Errorf("its neighbour is %+v", good)
				}
			}
			if err := apierrors.FromObject((<-watcher.ResultChan()).Object); !apierrors.IsResourceExpired(err) {
				t.Errorf("the watch ends with %v", err)
			}
		})
	}
}
