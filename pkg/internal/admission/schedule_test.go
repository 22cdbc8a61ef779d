package admission

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

func leaseOf(age time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: apis.SchedulerName},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: ptr.To("a"), LeaseDurationSeconds: ptr.To[int32](3600), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-age)},
		},
	}
}

func TestSchedule(t *testing.T) {
	led, lapsed, absent := start(t, leaseOf(0)), start(t, leaseOf(2*time.Hour)), start(t)
	stock := pod(multi, spec("schedulerName: default-scheduler"))
	for name, tc := range map[string]struct {
		webhook *webhook
		object  workload.Workload
		want    string
	}{
		"a leader":          {led, stock, apis.SchedulerName},
		"a lapsed lease":    {lapsed, stock, v1.DefaultSchedulerName},
		"no lease":          {absent, stock, v1.DefaultSchedulerName},
		"another scheduler": {led, pod(multi, spec("schedulerName: other")), "other"},
		"opted out":         {led, edited(stock, labelled(apis.LabelSchedule, disabled)), v1.DefaultSchedulerName},
		"a DaemonSet's pod": {led, edited(stock, ownedBy("apps/v1", "DaemonSet", "agent")), v1.DefaultSchedulerName},
	} {
		tc.webhook.route = "/schedule"
		if got := tc.webhook.create(tc.object).PodSpec.SchedulerName; got != tc.want {
			t.Errorf("%s: the scheduler is %q, want %q", name, got, tc.want)
		}
	}
	stored := led.create(stock)
	led.expectSameTemplate(stored, led.update(stored, stock))
}
