package upstream

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

func TestWhichChangesOfTheServerAreFollowed(t *testing.T) {
	same, older := apiServer{gates: "GenericWorkload=false"}, apiServer{minor: "36", gates: "GenericWorkload=false"}
	gated := apiServer{gates: "GenericWorkload=true"}
	for name, tc := range map[string]struct {
		// inTurn holds the servers that answer, one after the other.
		inTurn []apiServer
		flags  string
		want   followed
	}{
		"none":                         {inTurn: []apiServer{same}},
		"its version":                  {inTurn: []apiServer{older}, want: followed{emulate: "1.36"}},
		"a gate":                       {inTurn: []apiServer{gated}, want: followed{gates: "GenericWorkload=true"}},
		"a gate that a flag sets":      {inTurn: []apiServer{gated}, flags: "GenericWorkload=false"},
		"a gate that Berth lacks":      {inTurn: []apiServer{{gates: "Unheard=true"}}},
		"two versions in turn":         {inTurn: []apiServer{older, older, older, same}},
		"two new versions in turn":     {inTurn: []apiServer{older, {minor: "35"}}},
		"two sets of gates in turn":    {inTurn: []apiServer{gated, gated, same}},
		"an unsupported version":       {inTurn: []apiServer{{minor: "33"}}},
		"gates that can be read later": {inTurn: []apiServer{{gates: gated.gates, refusals: []int{403}}}, want: followed{gates: "GenericWorkload=true"}},
		"gates that cannot be read":    {inTurn: []apiServer{{}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := &follower{own: utilfeature.DefaultMutableFeatureGate.DeepCopy(), canStart: func() error { return nil }}
			if err := f.own.Set(tc.flags); err != nil {
				t.Fatal(err)
			}
			var clients []*discovery.DiscoveryClient
			for _, server := range tc.inTurn {
				clients = append(clients, server.start(t))
			}
			looks, waited := 0, time.Duration(0)
			got, err := f.awaitChange(t.Context(), func(_ context.Context, d time.Duration) error {
				f.client, looks = clients[looks%len(clients)], looks+1
				if waited += d; waited > 10*time.Minute {
					return context.DeadlineExceeded
				}
				return nil
			})
			timeout := time.Minute
			if tc.want.gates != "" {
				timeout = time.Duration(1+len(tc.inTurn[0].refusals)) * 4 * time.Minute
			}
			if unchanged := errors.Is(err, context.DeadlineExceeded); got != tc.want || unchanged != (tc.want == followed{}) || (!unchanged && waited > timeout) {
				t.Errorf("after %v it follows %v, with the error %v", waited, got, err)
			}
		})
	}
}

func TestASchedulerThatStaysSaysWhyOnceAndAsksLittle(t *testing.T) {
	const gates = "GenericWorkload=false"
	for name, tc := range map[string]struct {
		server      apiServer
		flags, said string
		config      error
	}{
		"nothing changes":       {server: apiServer{minor: "34", gates: gates}},
		"a flag becomes locked": {server: apiServer{minor: "35", gates: gates}, flags: "InPlacePodVerticalScaling=false", said: "feature is locked to true"},
		"the file has a typo":   {server: apiServer{minor: "34", gates: "DRADeviceTaints=true"}, config: errors.New("a typo"), said: "a typo"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.server.asked = new(atomic.Int32)
			f := &follower{client: tc.server.start(t), own: utilfeature.DefaultMutableFeatureGate.DeepCopy(), running: followed{emulate: "1.34"}, canStart: func() error { return tc.config }}
			if err := errors.Join(f.own.SetEmulationVersion(utilversion.MajorMinor(1, 34)), f.own.Set(tc.flags)); err != nil {
				t.Fatal(err)
			}
			var log strings.Builder
			var waited time.Duration
			ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log))))
			next, err := f.awaitChange(ctx, func(_ context.Context, d time.Duration) error {
				if waited += d; waited > 30*time.Minute {
					return context.DeadlineExceeded
				}
				return nil
			})
			if err == nil {
				t.Errorf("it follows %v", next)
			}
			if strings.Count(log.String(), cannotRestart) != min(len(tc.said), 1) || !strings.Contains(log.String(), tc.said) {
				t.Errorf("it logged %q", log.String())
			}
			if reads := tc.server.asked.Load(); reads > 10 {
				t.Errorf("it read /metrics %d times in half an hour", reads)
			}
		})
	}
}
