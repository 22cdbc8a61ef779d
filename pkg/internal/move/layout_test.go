package move

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestWhenTheImagesBehindALayoutExpire(t *testing.T) {
	for name, tc := range map[string]struct {
		secondKey, onto string
		otherImage      bool
		age             time.Duration
		expired, waits  bool
	}{
		"on target":               {secondKey: "rack", onto: "a=1,b=1", age: time.Hour},
		"off target, and new":     {secondKey: "rack", onto: "a=1,b=3", age: layoutMaxAge - time.Second, waits: true},
		"off target, and old":     {secondKey: "rack", onto: "a=1,b=3", age: layoutMaxAge, expired: true},
		"another image":           {secondKey: "rack", onto: "a=1,b=1", otherImage: true, expired: true},
		"images decide no domain": {onto: "a=1,b=3", otherImage: true, age: time.Hour},
	} {
		w := newWorld(t, 4)
		w.edit(tc.onto)
		w.editRule(func(r *spread.Rule) { r.EvenAcross, r.Automatic = tc.secondKey, false })
		g := w.observe()
		g.Facts = Facts{At: w.now.Add(-tc.age), CacheKey: image.CacheKey(g.Representative)}
		if tc.otherImage {
			g.Facts.CacheKey += "?"
		}
		d := Decide(g, w.memory, w.now)
		if waits := d.Next.Equal(g.Facts.At.Add(layoutMaxAge)); d.LayoutExpired != tc.expired || waits != tc.waits {
			t.Errorf("%s: expired is %t, and the next decision is at %v", name, d.LayoutExpired, d.Next)
		}
	}
}

func TestAPoolsLayoutExpiresWhileOneOfItsSetsIsTheSubject(t *testing.T) {
	p := newPool(t, rand.New(rand.NewPCG(1, 1)), 4, 4)
	p.edit("a=1,b=3")
	p.editRule(func(r *spread.Rule) { r.EvenAcross = "rack" })
	p.settle()
	g := p.observe()
	g.Facts = Facts{At: p.now.Add(-layoutMaxAge), CacheKey: image.CacheKey(g.Representative)}
	if d := Decide(g, p.memory, p.now); !d.LayoutExpired || d.Subject == g {
		t.Errorf("expired is %t, and the subject is %s", d.LayoutExpired, d.Subject.Workload)
	}
}
