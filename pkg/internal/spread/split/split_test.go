package split

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

func weights(ws ...int) []Share {
	shares := make([]Share, len(ws))
	for i, w := range ws {
		shares[i] = Share{Domain: fmt.Sprint("d", i), Weight: w, Max: Unbounded}
	}
	return shares
}

// countsInOrder returns the split of n pods in the order in which the shares were given.
func countsInOrder(workload string, shares []Share, n int) []int {
	s := New(workload, shares)
	all, counts := s.Counts(n), make([]int, len(shares))
	for i, share := range shares {
		d, _ := s.Index(share.Domain)
		counts[i] = all[d]
	}
	return counts
}

func drawShares(t *rapid.T) []Share {
	k := rapid.IntRange(1, 64).Draw(t, "domains")
	top := rapid.SampledFrom([]int{1, 3, maxTotalWeight / k}).Draw(t, "largest weight")
	shares := weights(rapid.SliceOfN(rapid.IntRange(0, top), k, k).Draw(t, "weights")...)
	shares[0].Weight = max(shares[0].Weight, 1)
	return shares
}

func TestEveryPrefixIsWithinOnePod(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		s := New(rapid.String().Draw(t, "workload"), drawShares(t))
		total := 0
		for _, share := range s.Shares {
			total += share.Weight
		}
		counts := make([]int, len(s.Shares))
		for n := 1; n <= min(2*total+5, 3000); n++ {
			d, i, ok := s.Owner(n)
			if slot, _ := s.Slot(d, i); !ok || i != counts[d] || slot != n {
				t.Fatalf("slot %d: Owner gives %d, %d, %t and Slot gives %d", n, d, i, ok, slot)
			}
			counts[d]++ // Each prefix extends the last, so no domain shrinks.
			if !slices.Equal(counts, s.Counts(n)) {
				t.Fatalf("Counts(%d) = %v, but the slots add up to %v", n, s.Counts(n), counts)
			}
			for d, share := range s.Shares {
				if miss := counts[d]*total - n*share.Weight; miss >= total || -miss >= total {
					t.Fatalf("at %d pods %s has %d, and its share is %d/%d", n, share.Domain, counts[d], share.Weight, total)
				}
			}
		}
	})
}

func TestListOrderDoesNotMatter(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		shares := drawShares(t)
		a, b := New("web", shares), New("web", rapid.Permutation(shares).Draw(t, "order"))
		for slot := 1; slot <= 300; slot++ {
			da, _, _ := a.Owner(slot)
			if db, _, _ := b.Owner(slot); a.Shares[da].Domain != b.Shares[db].Domain {
				t.Fatalf("slot %d is %s's in one order and %s's in another", slot, a.Shares[da].Domain, b.Shares[db].Domain)
			}
		}
	})
}

func TestBoundsOutrankShares(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		shares, floors, room := drawShares(t), 0, 0
		for i := range shares {
			share := &shares[i]
			share.Min = rapid.IntRange(0, 3).Draw(t, "min")
			if rapid.Bool().Draw(t, "capped") {
				share.Max = share.Min + rapid.IntRange(0, 5).Draw(t, "headroom")
			}
			floors, room = floors+share.Min, room+share.Min
			if share.Weight > 0 {
				room += share.Max - share.Min
			}
		}
		n, sum := floors+rapid.IntRange(0, 200).Draw(t, "pods beyond the floors"), 0
		for i, count := range countsInOrder("web", shares, n) {
			sum += count
			if count < shares[i].Min || count > shares[i].Max {
				t.Fatalf("%+v has %d of %d pods", shares[i], count, n)
			}
		}
		if sum != min(n, room) {
			t.Fatalf("%d of %d pods have a slot, with room for %d", sum, n, room)
		}
	})
}

func TestCounts(t *testing.T) {
	floor := []Share{{"a", 0, 2, Unbounded}, {"b", 100, 0, Unbounded}}
	for _, tc := range []struct {
		shares []Share
		n      int
		want   []int
	}{
		{weights(70, 30), 5, []int{4, 1}},
		{weights(20, 80), 10, []int{2, 8}},
		{weights(170, 110, 60), 34, []int{17, 11, 6}},
		{weights(100, 0), 3, []int{3, 0}},
		{[]Share{{"a", 50, 0, 1}, {"b", 50, 0, Unbounded}}, 6, []int{1, 5}},
		{[]Share{{"a", 50, 0, 1}, {"b", 10, 0, Unbounded}, {"c", 40, 0, Unbounded}}, 11, []int{1, 2, 8}},
		{floor, 1, []int{1, 0}},
		{floor, 2, []int{2, 0}},
		{floor, 10, []int{2, 8}},
		{[]Share{{"a", 20, 3, Unbounded}, {"b", 80, 0, Unbounded}}, 20, []int{4, 16}},
	} {
		if got := countsInOrder("web", tc.shares, tc.n); !slices.Equal(got, tc.want) {
			t.Errorf("%v at %d = %v, want %v", tc.shares, tc.n, got, tc.want)
		}
	}
}

func TestSingleReplicasDoNotAllChooseOneDomain(t *testing.T) {
	first := 0
	for i := range 1000 {
		first += countsInOrder(fmt.Sprint("app-", i), weights(1, 1), 1)[0]
	}
	if first < 450 || first > 550 {
		t.Errorf("%d of 1000 workloads start in the first domain", first)
	}
}

// Running pods carry slots that came from these values.
func TestTieBreakIsStable(t *testing.T) {
	if got := tieBreak("web", "zone-a"); got != 0xca02e5a46360290a {
		t.Errorf("tieBreak = %#x", got)
	}
}

func TestSwappedCountsAreOnTarget(t *testing.T) {
	s := New("web", weights(1, 1, 2))
	for _, actual := range [][]int{{3, 2, 1}, {3, 1, 2}} {
		if got := s.Target(6, actual); !slices.Equal(got, actual) {
			t.Errorf("Target(%v) = %v", actual, got)
		}
	}
	if actual := []int{1, 3, 2}; Shortfall(actual, s.Target(6, actual)) != 2 {
		t.Errorf("domains of different weights were swapped: %v", s.Target(6, actual))
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text string
		want []Share
	}{
		{"  a = 20%, b=80 %, ", []Share{{"a", 20, 0, Unbounded}, {"b", 80, 0, Unbounded}}},
		{"a,b", []Share{{"a", 1, 0, Unbounded}, {"b", 1, 0, Unbounded}}},
		{"a=0,\r\nb=7", []Share{{"a", 0, 0, Unbounded}, {"b", 7, 0, Unbounded}}},
	} {
		got, err := Parse(c.text)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("Parse(%q): %v\n%s", c.text, err, diff)
		}
	}
	var many []string
	for _, share := range weights(make([]int, maxDomains+1)...) {
		many = append(many, share.Domain)
	}
	for text, want := range map[string]string{
		"a=20,a=80": `"a" is listed twice`, "a=-1": `weight of "a" is "-1"`, "a=x": `weight of "a" is "x"`, "a=1.5": `"1.5"`,
		"a=1,b": "only some", "a=0,b=0": "every weight is zero", ",": "no domain", "=3": "not a label value", "a;b": "not a label value",
		"a=6000,b=6000": "sum to 12000", strings.Join(many, ","): "more than 64",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.30q) = %v, want %q", text, err, want)
		}
	}
}
