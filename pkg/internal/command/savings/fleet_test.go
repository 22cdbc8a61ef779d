package savings

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	ft "github.com/berth-scheduler/berth/pkg/internal/test/fleettest"
)

func TestOnHub(t *testing.T) {
	prices, err := price.Parse([]byte("[{nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 1}, {nodeSelector: {}, perCPUHour: 4}]"))
	f.Must(t, err)
	a := ft.Copy(t, "a", tiers(), f.Running(app("web", f.Multi, 3), "a-od", "a-od", "a-spot"))
	b := ft.Copy(t, "b", f.Nodes("a-od"), f.Running(app("web", f.Multi, 1), "a-od"))
	lost := fleet.Copy{Name: "c", LeftOut: "is not Ready"}
	ask := func(members ...fleet.Copy) (*Result, error) {
		return OnHub(f.Context(t), members, registry.Options{}, Options{Prices: prices})
	}

	r, err := ask(a, b, lost, ft.Copy(t, "empty"))
	f.Must(t, err)
	f.Expect(t, fmt.Sprintln(digest(r.Totals), len(r.Workloads), float64(r.Hourly.Now), float64(*r.Hourly.Baseline), float64(r.Hourly.Possible)), "1/2/1/0 0/3/1/0 1 13 16 7\n")
	f.Expect(t, digest(*r.Members[0].Totals)+" and "+digest(*r.Members[1].Totals), "1/2/0/0 0/3/0/0 and 0/0/1/0 0/0/1/0")
	f.Expect(t, printed(r), "\nMEMBER ", "\na ", "\nb ", "!\nc ", "\nempty ", "!?", "Member c is left out. It is not Ready", "member b has no spot node")
	text, err := json.Marshal(r.Members)
	f.Must(t, err)
	f.Expect(t, string(text), `{"name":"a","pods":3,"milliCPU":3000,`, `{"name":"c","leftOut":"is not Ready"}`)

	a.RulesHidden, a.Notes = true, func() []string { return []string{"no budgets"} }
	r, err = ask(a)
	f.Must(t, err)
	f.Expect(t, fmt.Sprintln(digest(r.Totals), float64(r.Hourly.Possible), r.Notes), "1/0/0/2 0/0/0/3 9 [member a: no budgets]")

	_, err = ask(lost)
	f.Expect(t, fmt.Sprint(err), "no member that could be read; member c is not Ready")
}
