package status

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestAPolicyThatSplitsNothing(t *testing.T) {
	own := &Report{Policy: "web", GroupStatus: v1alpha1.GroupStatus{Reason: v1alpha1.ReasonOnTarget}}
	unpooled := &Report{Policy: "web", GroupStatus: own.GroupStatus, LacksLabel: "taem"}
	lost, foreign := &Report{Policy: "first", Shadowed: []string{"web"}}, &Report{Policy: "web", Scheduler: "volcano", Shadowed: []string{"last"}}
	none, noKey := spread.LabelFault{}, spread.LabelFault{Kind: spread.NoKey, Key: "zoen"}
	for name, tc := range map[string]struct {
		reports []*Report
		fault   spread.LabelFault
		want    string
	}{
		"no pods":                           {nil, none, "0 Unknown NoPods it selects no pod"},
		"a key on no node":                  {nil, noKey, "0 False NoSuchKey no eligible node has the label zoen;"},
		"whatever its groups say":           {[]*Report{own}, noKey, "1 False NoSuchKey "},
		"other schedulers' pods":            {[]*Report{foreign, foreign, {Policy: "web", Scheduler: "kai"}}, none, "0 False OtherScheduler all pods that it selects belong to the scheduler kai, volcano,"},
		"a label on no pod":                 {[]*Report{unpooled, unpooled}, none, "2 False NoSuchKey no pod that it selects has the label taem"},
		"a label on some":                   {[]*Report{unpooled, own}, none, "2 True OnTarget "},
		"beside Berth's":                    {[]*Report{foreign, own}, none, "1 True OnTarget "},
		"beside those that it loses":        {[]*Report{foreign, lost}, none, "0 False Overruled it splits no pod, because all that it selects are split by first"},
		"losing to a split by architecture": {[]*Report{{Policy: "arm", TopologyKey: "kubernetes.io/arch", Shadowed: []string{"web"}}}, none, "0 False Overruled it splits no pod, because all that it selects are split by arm; only one rule"},
		"losing some":                       {[]*Report{own, lost}, none, "1 True OnTarget "},
		"a value on no node":                {nil, spread.LabelFault{Kind: spread.NoValue}, "0 False NoSuchValue "},
	} {
		status := statusOf(&v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, tc.reports, "", tc.fault)
		c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionBalanced)
		if got := fmt.Sprintf("%d %s %s %s", status.GroupCount, c.Status, c.Reason, c.Message); !strings.HasPrefix(got, tc.want) || strings.Contains(fmt.Sprint(status), "last") {
			t.Errorf("%s: %+v", name, status)
		}
	}
}
