package move

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestAKeyThatIsOnNoNode(t *testing.T) {
	for name, tc := range map[string]struct {
		edit  func(*spread.Rule)
		story string
	}{
		"listed domains":     {func(r *spread.Rule) { r.TopologyKey = "row" }, ""},
		"discovered domains": {func(r *spread.Rule) { r.TopologyKey, r.Shares = "row", nil }, ""},
		"the second key, once the weights are served": {func(r *spread.Rule) { r.EvenAcross, r.Shares = "row", r.Shares[:1] }, "Detach Finish"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.editRule(tc.edit)
			w.run(time.Hour)
			w.expect(NoSuchKey, tc.story, "label row")
		})
	}
}

func TestAPendingPodWithNoDomainIsNotAtAMaximum(t *testing.T) {
	w := newWorld(t, 0)
	w.cordon(true, "a1", "b1", "c1")
	w.editRule(func(r *spread.Rule) { r.Shares = nil })
	w.scale(1)
	w.run(time.Hour)
	w.expect(NoRoom, "")
}
