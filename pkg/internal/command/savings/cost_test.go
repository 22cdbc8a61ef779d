package savings

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

// The nodes have four CPUs, so these come to 0.04, 0.03, 0.016 and 0.01 for one.
const (
	onDemandAMD = "- {nodeSelector: {berth.dev/capacity-type: on-demand, kubernetes.io/arch: amd64}, hourly: 0.16}\n"
	onDemandARM = "- {nodeSelector: {berth.dev/capacity-type: on-demand, kubernetes.io/arch: arm64}, perCPUHour: 0.03}\n"
	spotAMD     = "- {nodeSelector: {berth.dev/capacity-type: spot, kubernetes.io/arch: amd64}, hourly: 0.064}\n"
	spotARM     = "- {nodeSelector: {berth.dev/capacity-type: spot, kubernetes.io/arch: arm64}, perCPUHour: 0.01}\n"
	allPrices   = onDemandAMD + onDemandARM + spotAMD + spotARM
)

// shop has web, which is split 70/30, and billing, whose image is for amd64.
func shop() f.Objects {
	return slices.Concat(tiers(), f.Objects{byCapacity("web", "spot=70", "on-demand=30")},
		f.Running(app("web", f.Multi, 10), slices.Concat(on("a-od", 6), on("a-spot", 4))...),
		f.Running(f.With(app("billing", f.AMD64Only, 2, f.Requesting("2500m")), f.In("money")), on("a-od", 2)...))
}

func TestCost(t *testing.T) {
	for name, tc := range map[string]struct {
		prices, want string
		said         []string
	}{
		// Now: 11 × 0.04 + 4 × 0.016. Baseline: 15 × 0.04. Possible: web 7 × 0.01 + 3 × 0.03, and billing 5 × 0.016.
		"all prices": {allPrices, `{"now":0.504,"baseline":0.6,"possible":0.24}`, []string{
			"15 CPU is requested by 12 pods in 2 workloads.", "On spot    27%   53%          20%       0%", "On arm64   0%    67%          33%       0%",
			"Baseline   0.6000    438.00", "Now        0.5040    367.92    70.08 a month (16%) less than the baseline", "Possible   0.2400    175.20    192.72 a month (52%) less than now",
			"Money is saved only when nodes go", "!Left out", "default     10 ", "money       5 ",
			"Deployment/web       10    40%    30%          0%      100%         221.92    116.80", "Deployment/billing",
			`arm64      5     money/Deployment/billing   image "amd64-only" is built only for linux/amd64`, "spot       3     default/Deployment/web",
		}},
		// Possible: web 7 × 0.016 + 3 × 0.03, and billing as above.
		"none for spot arm64": {onDemandAMD + onDemandARM + spotAMD, `{"now":0.504,"baseline":0.6,"possible":0.282}`, []string{
			"Left out for having no price, with 0% of the CPU: a-spot-arm", "4 CPU could move only to nodes that have no price",
		}},
		// Only web's four pods on spot count.
		"none for on-demand": {spotAMD + spotARM, `{"now":0.064,"possible":0.04}`, []string{
			"Baseline   unknown", "Left out for having no price, with 73% of the CPU: a-od, a-od-arm", "46.72+?", "there is no baseline",
		}},
		// Possible: only web's three on-demand pods gain, on arm64.
		"spot costs more": {onDemandAMD + onDemandARM + "- {perCPUHour: 0.05}", `{"now":0.64,"baseline":0.6,"possible":0.61}`, []string{"29.20 a month (7%) more than the baseline"}},
		"none in use":     {spotARM, "null", []string{"No cost can be given", "with 100% of the CPU: a-od, a-od-arm, a-spot", "!A MONTH"}},
		"no prices":       {"", "null", []string{"Give --prices", "!Left out", "!A MONTH"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, tc.prices, shop())
			if got, err := json.Marshal(r.Hourly); err != nil || string(got) != tc.want {
				t.Errorf("got %s, want %s: %v", got, tc.want, err)
			}
			f.Expect(t, printed(r)+strings.Join(r.Notes, "\n"), tc.said...)
		})
	}
}

func TestAPodCannotPickTheCheapestNodeOfATier(t *testing.T) {
	nodes := f.Objects{f.Node("a-od"), f.Node("a-spot", spot), f.Node("b-spot", spot, "status: {allocatable: {cpu: 12}}"), f.Node("c-spot", spot, f.Tainted("NoSchedule"))}
	const prices = `[{nodeSelector: {kubernetes.io/hostname: a-spot}, perCPUHour: 1}, {nodeSelector: {kubernetes.io/hostname: b-spot}, perCPUHour: 5},
  {nodeSelector: {kubernetes.io/hostname: c-spot}, perCPUHour: 0}, {perCPUHour: 10}]`
	if got := run(t, prices, nodes, f.Running(app("web", f.Multi, 1), "a-od")).Hourly.Possible; got != (4*1+12*5)/16 {
		t.Errorf("got %s", got)
	}
}

func TestATierThatLacksAZoneIsNoPriceForPodsThatMustBeSpread(t *testing.T) {
	web := f.Running(app("web", f.Multi, 1, f.SpreadOver("topology.kubernetes.io/zone", "DoNotSchedule", "web")), "a-od")
	nodes := f.Objects{f.Node("a-od"), f.Node("a-spot", spot), f.Node("b-spot", spot), f.ARMNode("a-spot-arm", spot)}
	if got := run(t, allPrices, nodes, web).Hourly.Possible.String(); got != "0.0140" { // The mean of the three.
		t.Errorf("got %s", got)
	}
}

func TestOnlyNoneAndAllAreRoundNumbers(t *testing.T) {
	if got := fmt.Sprint([]string{Percent(0, 0), Percent(0, 999), Percent(1, 999), Percent(666, 999), Percent(998, 999), Percent(999, 999)}); got != "[- 0% <1% 67% >99% 100%]" {
		t.Error(got)
	}
}

func TestLongListsAreCut(t *testing.T) {
	objects := tiers()
	for i := range maxWorkloads + 2 {
		objects = append(objects, f.Running(app(fmt.Sprint("app", i), f.Multi, 1, f.Requesting(fmt.Sprint(i+1, "m"))), "a-od")...)
	}
	f.Expect(t, printed(run(t, "", objects)), "Deployment/app21 ", "Deployment/app2 ", "!Deployment/app1 ", "and 2 smaller workloads")
}

func randomCluster(t *rapid.T) (objects f.Objects, prices string, milliCPU int64) {
	nodes := []string{"gone"}
	for i := range rapid.IntRange(1, 6).Draw(t, "nodes") {
		name := fmt.Sprint(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "zone"), i)
		traits := rapid.SliceOf(rapid.SampledFrom([]string{spot, f.Label("kubernetes.io/arch", "arm64"), spot, f.Tainted("NoSchedule")})).Draw(t, "traits")
		objects, nodes = append(objects, f.Node(name, traits...)), append(nodes, name)
		if rapid.IntRange(0, 4).Draw(t, "unpriced") < 4 {
			prices += fmt.Sprintf("- {nodeSelector: {kubernetes.io/hostname: %s}, hourly: %v}\n", name, rapid.Float64Range(0, 2).Draw(t, "price"))
		}
	}
	for i := range rapid.IntRange(1, 5).Draw(t, "workloads") {
		name, cpu, where := fmt.Sprint("app", i), rapid.Int64Range(0, 3000).Draw(t, "cpu"), rapid.SliceOfN(rapid.SampledFrom(nodes), 1, 7).Draw(t, "pods")
		image := rapid.SampledFrom([]string{f.Multi, f.Multi, f.AMD64Only, f.Unknown}).Draw(t, "image")
		trait := rapid.SampledFrom([]string{"{}", "{}", f.Annotation("berth.dev/rebalance", "never"), "spec: {nodeSelector: {topology.kubernetes.io/zone: a}}"}).Draw(t, "trait")
		d := f.With(app(name, image, len(where), f.Requesting(fmt.Sprint(cpu, "m")), trait), f.In(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "namespace")))
		objects, milliCPU = append(objects, f.Running(d, where...)...), milliCPU+cpu*int64(len(where))
		if share := rapid.IntRange(-50, 100).Draw(t, "share"); share >= 0 {
			objects = append(objects, f.With(byCapacity(name, fmt.Sprint("spot=", share), fmt.Sprint("on-demand=", 100-share)),
				rapid.SampledFrom([]string{"{}", "spec: {spreadConstraints: {evenAcross: topology.kubernetes.io/zone}}"}).Draw(t, "zones")))
		}
	}
	return objects, prices + "- {nodeSelector: {no: node}, hourly: 1}", milliCPU
}

// figures lists all that must add up. A baseline that is unknown is NaN, which spreads as it should.
func figures(t Totals) []float64 {
	all := []float64{float64(t.Pods), float64(t.MilliCPU), float64(t.UnpricedMilliCPU), 0, 0, 0}
	if c := t.Hourly; c != nil {
		all[3], all[4], all[5] = float64(c.Now), float64(c.Possible), math.NaN()
		if c.Baseline != nil {
			all[5] = float64(*c.Baseline)
		}
	}
	all = append(all, float64(t.UnknownNodeMilliCPU))
	for _, s := range []Share{t.Spot, t.ARM64} {
		all = append(all, float64(s.MilliCPU), float64(s.MovableMilliCPU), float64(s.BlockedMilliCPU), float64(s.UnknownMilliCPU))
	}
	return all
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 || (math.IsNaN(a) && math.IsNaN(b)) }

func checkSum(t *rapid.T, whole Totals, parts []Totals) {
	sum := figures(Totals{})
	for _, part := range parts {
		for i, figure := range figures(part) {
			sum[i] += figure
		}
	}
	if !slices.EqualFunc(sum, figures(whole), near) {
		t.Fatalf("the parts come to %v, and the whole is %v", sum, figures(whole))
	}
}

func checkTotals(t *rapid.T, totals Totals, blockers []Blocker) {
	for target, s := range map[Target]Share{Spot: totals.Spot, ARM64: totals.ARM64} {
		unexplained := s.BlockedMilliCPU + s.UnknownMilliCPU
		for _, b := range blockers {
			if b.Target == target && b.Message != "" {
				unexplained -= b.MilliCPU
			}
		}
		if unexplained != 0 || s.MilliCPU+s.MovableMilliCPU+s.BlockedMilliCPU+s.UnknownMilliCPU != totals.MilliCPU {
			t.Fatalf("%s: %+v with the blockers %+v", target, totals, blockers)
		}
	}
	if !slices.IsSortedFunc(blockers, func(a, b Blocker) int { return int(b.MilliCPU - a.MilliCPU) }) {
		t.Fatalf("out of order: %+v", blockers)
	}
	if c := totals.Hourly; c != nil {
		stuck := totals.Spot.MovableMilliCPU+totals.ARM64.MovableMilliCPU == 0
		if c.Possible < 0 || c.Possible > c.Now || (stuck && c.Possible != c.Now) || totals.Monthly.Now != c.Now*730 || totals.Monthly.Possible != c.Possible*730 {
			t.Fatalf("%+v and %+v for %+v", c, totals.Monthly, totals)
		}
	}
}

func TestTheArithmetic(outer *testing.T) {
	property.Check(outer, func(t *rapid.T) {
		objects, prices, milliCPU := randomCluster(t)
		r := run(outer, prices, objects)
		if r.MilliCPU != milliCPU {
			t.Fatalf("got %d milli-CPU, want %d", r.MilliCPU, milliCPU)
		}
		checkTotals(t, r.Totals, r.Blockers)
		var namespaces []Totals
		for _, n := range r.Namespaces {
			var workloads []Totals
			for _, w := range r.Workloads {
				if checkTotals(t, w.Totals, w.Blockers); w.Namespace == n.Namespace {
					workloads = append(workloads, w.Totals)
				}
			}
			checkSum(t, n.Totals, workloads)
			namespaces = append(namespaces, n.Totals)
		}
		checkSum(t, r.Totals, namespaces)

		// Prices change no share. With one price for all, nothing is saved or possible.
		flat := run(outer, "- {perCPUHour: 2}", objects)
		want := float64(price.Amount(2).For(milliCPU - flat.UnpricedMilliCPU))
		if digest(flat.Totals) != digest(r.Totals) || !slices.EqualFunc(figures(flat.Totals)[3:6], []float64{want, want, want}, near) {
			t.Fatalf("at one price: %v, and before: %v", figures(flat.Totals), figures(r.Totals))
		}
	})
}
