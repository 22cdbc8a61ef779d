package upstream

import (
	"context"
	"errors"
	"testing"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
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
		"none":                      {inTurn: []apiServer{same}},
		"its version":               {inTurn: []apiServer{older}, want: followed{emulate: "1.36"}},
		"a gate":                    {inTurn: []apiServer{gated}, want: followed{gates: "GenericWorkload=true"}},
		"a gate that a flag sets":   {inTurn: []apiServer{gated}, flags: "GenericWorkload=false"},
		"a gate that Berth lacks":   {inTurn: []apiServer{{gates: "Unheard=true"}}},
		"two versions in turn":      {inTurn: []apiServer{older, older, older, same}},
		"two new versions in turn":  {inTurn: []apiServer{older, {minor: "35"}}},
		"two sets of gates in turn": {inTurn: []apiServer{gated, gated, same}},
		"an unsupported version":    {inTurn: []apiServer{{minor: "33"}}},
		"gates that cannot be read": {inTurn: []apiServer{{}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := &follower{own: utilfeature.DefaultMutableFeatureGate.DeepCopy()}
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
			if unchanged := errors.Is(err, context.DeadlineExceeded); got != tc.want || unchanged != (tc.want == followed{}) || (!unchanged && waited > time.Minute) {
				t.Errorf("after %v it follows %v, with the error %v", waited, got, err)
			}
		})
	}
}
