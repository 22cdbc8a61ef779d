package rebalance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/test/testbed/scale"
)

// drifted returns a cluster in which every pod is in zone 0, with the annotations of one that spilled there.
func drifted(size scale.Size) *simulate.Cluster {
	cluster := &simulate.Cluster{}
	for _, obj := range size.Objects() {
		cluster.Add(obj)
	}
	admission := simulate.NewAdmission(cluster)
	for _, obj := range cluster.Others {
		w, _ := workload.Of(obj)
		sequence := split.New(w.GetName(), []split.Share{{Domain: "0", Weight: 20, Max: split.Unbounded}, {Domain: "1", Weight: 80, Max: split.Unbounded}})
		i := 0
		for pod := range admission.Expand(w).Pods(klog.Background(), nil) {
			slot, _ := sequence.Slot(1, i) // Zone 0 is the lighter, and so the second.
			pod.Annotations = spread.Number(slot).Annotations(pod, true)
			pod.Spec.NodeName = fmt.Sprint("node-", 2*len(cluster.Pods)%size.Nodes)
			pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
			cluster.Pods, i = append(cluster.Pods, pod), i+1
		}
	}
	return cluster
}

// A pass at its dearest: every group is off target and gets a dry run, and then waits for its settle time.
func BenchmarkPass(b *testing.B) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer echo.Close()
	server := &rest.Config{Host: echo.URL, QPS: -1}
	config, configErr := configfile.Load("")
	policies, policiesErr := spread.NewClient(server)
	if configErr != nil || policiesErr != nil {
		b.Fatal(configErr, policiesErr)
	}
	for _, size := range scale.Sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			sim, err := simulate.Open(b.Context(), drifted(size), config, registry.Options{})
			if err != nil {
				b.Fatal(err)
			}
			r := &Rebalancer{services: sim.Services, config: config, sim: sim, client: kubernetes.NewForConfigOrDie(server), policies: policies, limiter: rate.NewLimiter(1, 1)}
			r.newPass().run(b.Context())
			for _, m := range r.groups {
				m.images.mu.Lock()
				m.images.fetchedAt = time.Now().Add(time.Hour)
				m.images.mu.Unlock()
			}
			b.ReportAllocs()
			for b.Loop() {
				r.recheckAt = time.Time{}
				p := r.newPass()
				p.run(b.Context())
				if !p.loaded || len(p.counted) != size.Groups || p.counted[0].reason != v1alpha1.ReasonSettling {
					b.Fatalf("%d groups, the first %s", len(p.counted), p.counted[0].reason)
				}
			}
		})
	}
}
