package live

import (
	"context"
	"fmt"
	"testing"
	"time"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const memberA = clustersPath + "/a/proxy"

func clusterA(ready string) string {
	return fmt.Sprintf(`{"items": [{"metadata": {"name": "a"}, "status": {"conditions": [{"type": "Ready", "status": %q}]}}]}`, ready)
}

func smallFleet() answers {
	return answers{clustersPath: clusterA("True"), memberA + "/api/v1/pods": list("web")}
}

// settled describes the member a once it has been read, and what the hub then gives for it.
func settled(ctx context.Context, fleet *Fleet) string {
	fleet.Wait()
	copied := fleet.Copy()
	_, err := copied.Hub.ReadMember(ctx, "a")
	if m := copied.Members[0]; m.LeftOut == "" {
		return fmt.Sprintln(len(m.Cluster.Pods), "pod, rules hidden:", m.RulesHidden, m.Notes(), err)
	}
	return fmt.Sprintln(copied.Members[0].LeftOut, err)
}

func TestAMemberIsLeftOutOrSaysWhatItLacks(t *testing.T) {
	for name, tc := range map[string]struct {
		changed answers
		want    []string
	}{
		"all":        {nil, []string{"1 pod, rules hidden: false [] <nil>"}},
		"lost":       {answers{clustersPath: clusterA("False")}, []string{"has not been Ready", "!<nil>"}},
		"no pods":    {answers{memberA + "/api/v1/pods": forbidden}, []string{"cannot be read: listing pods", "!<nil>"}},
		"no proxy":   {answers{memberA + "/api/v1/pods": ""}, []string{"cannot be read: listing pods"}},
		"a fault":    {answers{memberA + "/api/v1/nodes": broken}, []string{"cannot be read: listing nodes"}},
		"no nodes":   {answers{memberA + "/api/v1/nodes": forbidden}, []string{"1 pod", "no permission to list nodes", "all that takes up room"}},
		"no budgets": {answers{memberA + "/apis/policy/v1/poddisruptionbudgets": forbidden}, []string{"rules hidden: true [no permission to list poddisruptionbudgets"}},
	} {
		t.Run(name, func(t *testing.T) {
			fleet, err := smallFleet().with(tc.changed).reader(t).ReadFleet(t.Context(), "", nil)
			f.Must(t, err)
			f.Expect(t, settled(t.Context(), fleet), tc.want...)
		})
	}
}

func TestAFleetIsReadAgain(t *testing.T) {
	fleet, err := smallFleet().reader(t).ReadFleet(t.Context(), "", nil)
	f.Must(t, err)
	after := func(changed answers) string {
		fleet.Wait()
		fleet.reader = smallFleet().with(changed).reader(t)
		fleet.reread(t.Context())
		_, lost := fleet.Lost()
		return fmt.Sprint(settled(t.Context(), fleet), "lost: ", lost)
	}
	refusing := answers{memberA + "/api/v1/pods": forbidden}
	f.Expect(t, after(refusing), "1 pod", "lost: <nil>") // It is not due yet.
	fleet.members[0].ended = time.Now().Add(-memberPause)
	f.Expect(t, after(refusing), "cannot be read")
	f.Expect(t, after(answers{clustersPath: clusterA("False")}), "has not been Ready")
	f.Expect(t, after(nil), "1 pod")
	f.Expect(t, after(answers{clustersPath: broken}), "1 pod", "its clusters cannot be listed")
	f.Expect(t, after(nil), "lost: <nil>")
}
