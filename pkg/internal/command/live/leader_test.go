package live

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestTheSchedulersLeader(t *testing.T) {
	const (
		system, own = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/berth", "/apis/coordination.k8s.io/v1/namespaces/berth-system/leases/berth"
		deployment  = "/apis/apps/v1/namespaces/berth-system/deployments/berth-scheduler"
	)
	now := time.Date(2026, 5, 4, 9, 0, 0, 0, time.UTC)
	renewed := func(holder string, ago time.Duration) string {
		return fmt.Sprintf(`{"metadata": {"namespace": "ns", "name": "berth"}, "spec": {"holderIdentity": %q, "leaseDurationSeconds": 15, "renewTime": %q}}`,
			holder, now.Add(-ago).Format("2006-01-02T15:04:05.000000Z"))
	}
	held, lapsed := renewed("one", 14*time.Second), renewed("two", 10*time.Minute+15*time.Second)
	for name, tc := range map[string]struct {
		server         answers
		election, want string
	}{
		"where the configuration says": {answers{"/apis/coordination.k8s.io/v1/namespaces/ops/leases/mine": held, system: lapsed}, "resourceNamespace: ops, resourceName: mine", "Elected one holds the lease ns/berth"},
		"where Helm puts it":           {answers{own: held, system: forbidden}, "", "Elected one"},
		"beside an earlier one":        {answers{own: lapsed, system: held}, "", "Elected one"},
		"run out":                      {answers{system: lapsed, own: forbidden}, "", "None none: the lease ns/berth ran out 10m ago"},
		"run out in its own":           {answers{own: lapsed, system: forbidden}, "", "None none: the lease"},
		"given up":                     {answers{system: renewed("", 0)}, "", "None none: nobody holds"},
		"never started":                {answers{deployment: "{}"}, "", "None none: no pod of the Deployment berth-system/berth-scheduler"},
		"outside the cluster":          {answers{}, "", "Unknown unknown: there is no lease"},
		"with no election":             {answers{system: lapsed, deployment: "{}"}, "leaderElect: false", "Unknown unknown: leader election is off"},
		"for a tenant":                 {answers{system: forbidden, own: forbidden}, "", "Unknown unknown: no permission"},
		"where one may not look":       {answers{system: forbidden, deployment: "{}"}, "", "Unknown unknown: no permission"},
		"a server that fails":          {answers{system: broken}, "", "Unknown unknown: the lease kube-system/berth cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := configfile.Parse([]byte("{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, leaderElection: {" + tc.election + "}}"))
			f.Must(t, err)
			leader := tc.server.reader(t).schedulersLeader(t.Context(), config, now)
			f.Expect(t, fmt.Sprint(leader.State, " ", leader), tc.want)
		})
	}
}

func TestALeaseIsReadByTheServersClock(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", "Mon, 04 May 2020 09:00:10 GMT")
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"spec": {"holderIdentity": "one", "leaseDurationSeconds": 15, "renewTime": "2020-05-04T09:00:00.000000Z"}}`)
	}))
	defer server.Close()
	reader, err := NewReader(&rest.Config{Host: server.URL})
	f.Must(t, err)
	if hub := reader.HubInstallation(t.Context(), ""); hub.Leader.State != HasLeader {
		t.Errorf("%+v", hub)
	}
}

func TestAnInstallationSaysWhatIsHidden(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces/shop/pods":              "true false false",
		"/apis/apps/v1/namespaces/shop/deployments": "false true false",
		"/api/v1/pods": "false false false",
		"/apis/berth.dev/v1alpha1/schedulepolicies":         "false true false",
		"/apis/berth.dev/v1alpha1/namespaces/shop/podmoves": "false false true",
	} {
		i := answers{path: forbidden}.reader(t).Installation(t.Context(), f.Config(t), "shop")
		f.Expect(t, fmt.Sprint(i.PodsHidden, i.PoliciesHidden, i.MovesHidden), want)
	}
}
