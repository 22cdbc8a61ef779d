package clusters_test

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhatClosesAMember(t *testing.T) {
	const ready = "{metadata: {name: a}, status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}]}}"
	const noJobs = "status: {apiEnablements: [{groupVersion: batch/v1, resources: [{kind: CronJob}]}]}"
	taint := func(key, effect string) string {
		return fmt.Sprintf("spec: {taints: [{key: %s, effect: %s}]}", key, effect)
	}
	for name, tc := range map[string]struct {
		patches []string
		want    string
	}{
		"nothing":                 {nil, ""},
		"not Ready":               {[]string{"status: {conditions: [{status: Unknown}]}"}, "has not been Ready since 2026-01-01T00:00:00Z"},
		"never heard of":          {[]string{"status: {conditions: []}"}, "has not been Ready"},
		"being deleted":           {[]string{f.Terminating}, "is being removed"},
		"a taint":                 {[]string{taint("gpu", "NoSchedule")}, "has the untolerated taint gpu:NoSchedule"},
		"one that evicts":         {[]string{taint("gpu", "NoExecute")}, "has the untolerated taint gpu:NoExecute"},
		"one that is tolerated":   {[]string{taint("spot", "NoSchedule")}, ""},
		"one that lags Ready":     {[]string{taint(karmada.TaintNotReady, "NoSchedule")}, ""},
		"a missing API":           {[]string{noJobs}, "does not serve batch/v1 Job"},
		"an API that it has":      {[]string{noJobs, "status: {apiEnablements: [{resources: [{kind: Job}]}]}"}, ""},
		"a list with some unread": {[]string{noJobs, "status: {conditions: [{}, {type: CompleteAPIEnablements, status: 'False'}]}"}, ""},
	} {
		cluster := f.With(f.With(&karmada.Cluster{}, ready), tc.patches...)
		m := clusters.Members([]*karmada.Cluster{cluster}, batchv1.SchemeGroupVersion.WithKind("Job"), []v1.Toleration{{Key: "spot", Operator: v1.TolerationOpExists}})[0]
		if (m.Closed == nil) != (tc.want == "") || (m.Closed != nil && !strings.HasPrefix(m.Closed.String(), tc.want)) || m.Labels[v1.LabelMetadataName] != "a" {
			t.Errorf("%s: got %+v, want %q", name, m, tc.want)
		}
	}
}

func TestPools(t *testing.T) {
	team := f.Label("team", "x")
	for want, objects := range map[string][]runtime.Object{
		"Pods/team=x": {f.Job("j", 1, f.Multi, team), f.With(f.Job("j", 1, f.Multi), team), f.Pod("p", f.Multi, team)},
		"Pods/shop":   {f.Pod("p", f.Multi)},
		"":            {f.Job("j", 1, f.Multi), f.Deployment("d", 1, f.Multi, team), f.StatefulSet("s", 1, f.Multi, team)},
	} {
		for _, object := range objects {
			w, _ := workload.Of(object)
			if got := clusters.PoolOf(w, &spread.Rule{Policy: "shop", GroupBy: "team"}); got != want {
				t.Errorf("%s: got %q, want %q", w, got, want)
			}
		}
	}
}

func TestAPoolsReportIsTheSumOfItsWorkloads(t *testing.T) {
	sum := clusters.Sum([]clusters.Report{
		*f.With(&clusters.Report{}, "{reason: OnTarget, domains: [{value: b, actual: 1, target: 1}], clusters: [{name: b, actual: 1, target: 1}]}"),
		*f.With(&clusters.Report{}, `{reason: NoRoom, message: full, pending: 1, domains: [{value: a, actual: 2}, {value: b, target: 3}],
  clusters: [{name: a, actual: 2}, {name: b, target: 3, message: is full}]}`),
	})
	if got := fmt.Sprint(sum.Reason, sum.Domains, sum.Clusters, sum.Size(), sum.Skew()); got != "NoRoom[{a 2 0} {b 1 4}] [{a 2 0 } {b 1 4 is full}] 4 3" {
		t.Error(got)
	}
}

func TestAStatusIsCutToWhatTheCRDAllows(t *testing.T) {
	var status v1alpha1.GroupStatus
	for i := range 100 {
		status.Domains = append(status.Domains, v1alpha1.DomainStatus{Value: fmt.Sprint(i), Target: int32(i / 99)})
		status.Clusters = append(status.Clusters, v1alpha1.ClusterStatus{Name: fmt.Sprint(i), Message: strings.Repeat("é", i/99*1000)})
	}
	status = clusters.Bounded(status)
	if len(status.Domains) != 64 || len(status.Clusters) != 64 || status.Domains[0].Value != "99" || status.Clusters[0].Message != strings.Repeat("é", 200) {
		t.Errorf("got %+v", status)
	}
}
