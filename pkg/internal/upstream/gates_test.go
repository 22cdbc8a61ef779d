package upstream

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	gatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/kubernetes/pkg/features"
)

// apiServer answers as a server with these gates, written as for --feature-gates.
type apiServer struct {
	minor, gates string
	// refusals holds the statuses of the first requests for /metrics.
	refusals []int
	// unserved takes the scheduling API away.
	unserved bool
	// asked, if it is set, counts the requests for /metrics.
	asked *atomic.Int32
}

func (s apiServer) start(t *testing.T) *discovery.DiscoveryClient {
	asked := cmp.Or(s.asked, new(atomic.Int32))
	mux := http.NewServeMux()
	mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"minor": %q}`, cmp.Or(s.minor, "37")) })
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		if n := int(asked.Add(1)); n <= len(s.refusals) {
			w.WriteHeader(s.refusals[n-1])
			return
		}
		fmt.Fprint(w, "# TYPE kubernetes_feature_enabled gauge\nkubernetes_feature_enabled_not{name=\"GenericWorkload\"} 1\n")
		for pair := range strings.SplitSeq(strings.NewReplacer("true", "1", "false", "0").Replace(s.gates), ",") {
			if name, value, ok := strings.Cut(pair, "="); ok {
				fmt.Fprintf(w, "kubernetes_feature_enabled{name=%q,stage=\"BETA\"} %s\n", name, value)
			}
		}
	})
	if !s.unserved {
		mux.HandleFunc("/apis/scheduling.k8s.io/v1beta1", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"resources": [{"name": "podgroups"}]}`)
		})
		mux.HandleFunc("/apis/resource.k8s.io/v1", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"resources": [{"name": "resourceclaims"}]}`)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})
}

// changedSince returns the gates that no longer are as in a copy.
func changedSince(before, gates featuregate.MutableVersionedFeatureGate) string {
	changed := gateSettings{}
	for name := range gates.GetAll() {
		if on := gates.Enabled(name); on != before.Enabled(name) {
			changed[name] = on
		}
	}
	return changed.String()
}

func TestTheSchedulerFollowsTheServersGates(t *testing.T) {
	const gang, topology = "GenericWorkload=true", "TopologyAwareWorkloadScheduling=true"
	for name, tc := range map[string]struct {
		server      apiServer
		flag        string
		changes     string
		alsoLogging string
	}{
		"the defaults":         {server: apiServer{gates: "GenericWorkload=false,DRADeviceTaints=true"}},
		"a gate turned on":     {server: apiServer{gates: gang}, changes: gang},
		"a gate turned off":    {server: apiServer{gates: "SchedulerAsyncPreemption=false"}, changes: "SchedulerAsyncPreemption=false"},
		"an older version":     {server: apiServer{minor: "34", gates: "DRADeviceTaints=true"}, changes: "DRADeviceTaints=true"},
		"an unknown gate":      {server: apiServer{gates: "FromTheFuture=true," + gang}, changes: gang},
		"a gate of later days": {server: apiServer{minor: "34", gates: gang}},
		"the process's own":    {server: apiServer{gates: "AllAlpha=true,CoordinatedLeaderElection=true,ContextualLogging=false"}},
		"a locked gate": {
			server: apiServer{gates: "DynamicResourceAllocation=false"}, alsoLogging: "not as on the API server: DynamicResourceAllocation=true",
		},
		"a flag": {
			server: apiServer{gates: gang + ",SchedulerAsyncPreemption=false"}, flag: "SchedulerAsyncPreemption=true",
			changes: gang, alsoLogging: "not as on the API server: SchedulerAsyncPreemption=true",
		},
		"a flag for all alpha gates": {
			server: apiServer{gates: gang + "," + topology}, flag: "AllAlpha=false",
			changes: gang, alsoLogging: "server: TopologyAwareWorkloadScheduling=false",
		},
		"a flag for all beta gates": {server: apiServer{gates: gang}, flag: "AllBeta=false", alsoLogging: "server: GenericWorkload=false"},
		"a flag against what a gate needs": {
			server: apiServer{gates: gang + "," + topology}, flag: "GenericWorkload=false",
			alsoLogging: "server: GenericWorkload=false,TopologyAwareWorkloadScheduling=false",
		},
		"a flag for a gate that needs another": {
			server: apiServer{gates: "DRADeviceTaints=false"}, flag: "DRADeviceTaintRules=true", alsoLogging: "server: DRADeviceTaints=true",
		},
		"a default that needs a gate that is off": {server: apiServer{gates: "DRADeviceTaints=false"}, changes: "DRADeviceTaintRules=false,DRADeviceTaints=false"},
		"an API version that is off": {
			server: apiServer{gates: gang, unserved: true}, alsoLogging: "GenericWorkload stays off, because the API server does not serve podgroups at scheduling.k8s.io/v1beta1",
		},
		"a resource that is off": {server: apiServer{gates: "DRADeviceTaintRules=true"}, changes: "DRADeviceTaintRules=false", alsoLogging: "does not serve devicetaintrules"},
		"a passing failure":      {server: apiServer{gates: gang, refusals: []int{http.StatusBadGateway}}, changes: gang},
		"no permission":          {server: apiServer{gates: gang, refusals: []int{http.StatusForbidden}}, alsoLogging: "Cannot read the API server's feature gates"},
		"no such metric":         {alsoLogging: "it has no kubernetes_feature_enabled"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gates := utilfeature.DefaultMutableFeatureGate.DeepCopy()
			if err := cmp.Or(gates.SetEmulationVersion(utilversion.MustParse("1."+cmp.Or(tc.server.minor, "37"))), gates.Set(tc.flag)); err != nil {
				t.Fatal(err)
			}
			before := gates.DeepCopy()
			logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
			if _, err := followGates(klog.NewContext(t.Context(), logger), gates, tc.server.start(t)); err != nil {
				t.Fatal(err)
			}
			if got := changedSince(before, gates); got != tc.changes {
				t.Errorf("it changed %q, want %q", got, tc.changes)
			}
			log, lines := logger.GetSink().(ktesting.Underlier).GetBuffer().String(), 0
			for _, want := range []string{tc.changes, tc.alsoLogging} {
				lines += min(len(want), 1)
				if !strings.Contains(log, want) {
					t.Errorf("the log lacks %q:\n%s", want, log)
				}
			}
			if strings.Count(log, "\n") != lines {
				t.Errorf("want %d lines in the log:\n%s", lines, log)
			}
		})
	}
}

func TestCommandsFollowTheServersVersionAndGates(t *testing.T) {
	for name, tc := range map[string]struct {
		server apiServer
		taints bool
		note   string
	}{
		"1.34":             {server: apiServer{minor: "34", gates: "DRADeviceTaints=false"}},
		"1.34 with taints": {server: apiServer{minor: "34", gates: "DRADeviceTaints=true"}, taints: true},
		"no permission":    {server: apiServer{minor: "34", gates: "DRADeviceTaints=true", refusals: []int{403}}, note: "no permission to get /metrics"},
		"a failure":        {server: apiServer{gates: "DRADeviceTaints=false", refusals: []int{502}}, taints: true, note: "cannot be read"},
		"too old a server": {server: apiServer{minor: "33", gates: "DRADeviceTaints=false"}},
	} {
		t.Run(name, func(t *testing.T) {
			// These put the process's gates back when the test ends.
			gates := utilfeature.DefaultMutableFeatureGate
			gatetesting.SetFeatureGateEmulationVersionDuringTest(t, gates, gates.EmulationVersion())
			t.Cleanup(func() {
				if err := cmp.Or(gates.ResetFeatureValueToDefault(features.DRADeviceTaints), gates.ResetFeatureValueToDefault(features.DRADeviceTaintRules)); err != nil {
					t.Error(err)
				}
			})
			notes, err := FollowServer(t.Context(), tc.server.start(t))
			if got := strings.Join(notes, "\n"); err != nil || !strings.Contains(got, tc.note) || (got == "") != (tc.note == "") {
				t.Errorf("got the notes %q and %v, want %q", notes, err, tc.note)
			}
			if got := gates.Enabled(features.DRADeviceTaints); got != tc.taints {
				t.Errorf("DRADeviceTaints is %t", got)
			}
		})
	}
}
