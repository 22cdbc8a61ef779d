package main

import (
	"fmt"
	"slices"
	"strings"
)

// result is what one race measured. CPU and allocations are for each pod that the workloads asked for.
type result struct {
	cpuMillis, webhookMillis  float64
	allocatedKiB, collections float64
	// seconds is the time until the last binding.
	seconds, podsPerSecond, p99Seconds float64
	// peakMiB is the process's peak so far, in earlier races too.
	peakMiB float64
	// doubledUp counts the pods that came to a host with a peer. zoneSkew is the mean over the workloads.
	doubledUp, zoneSkew float64
	hasPeers            bool
	moves               int
}

func (r result) String() string {
	return fmt.Sprintf("%6.2f ms, webhook %4.2f ms, %4.0f pods/s, p99 %5.2f s, last after %4.1f s, peak %3.0f MiB, %4.0f KiB a pod, %2.0f collections, %d moves",
		r.cpuMillis, r.webhookMillis, r.podsPerSecond, r.p99Seconds, r.seconds, r.peakMiB, r.allocatedKiB, r.collections, r.moves)
}

// outcome is the runs of a task, by contender.
type outcome map[contender][]result

// median returns 0 for a contender that did not run.
func (o outcome) median(c contender, pick func(result) float64) float64 {
	var values []float64
	for _, r := range o[c] {
		values = append(values, pick(r))
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (o outcome) cell(c contender, format string, pick func(result) float64) string {
	if len(o[c]) == 0 {
		return "-"
	}
	return fmt.Sprintf(format, o.median(c, pick))
}

// each returns a figure of every contender.
func (o outcome) each(format, separator string, pick func(result) float64) string {
	cells := make([]string, len(contenders))
	for i, c := range contenders {
		cells[i] = o.cell(c, format, pick)
	}
	return strings.Join(cells, separator)
}

func (o outcome) times(c contender) string {
	if len(o[c]) == 0 || len(o[berth]) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f", o.median(c, cpu)/o.median(berth, cpu))
}

func cpu(r result) float64 { return r.cpuMillis }

func (o outcome) hasPeers() bool {
	return slices.ContainsFunc(contenders, func(c contender) bool { return len(o[c]) > 0 && o[c][0].hasPeers })
}

func report(nodes int, chosen []task, outcomes []outcome) {
	fmt.Printf("\n| %d nodes | Stock, ms | Tuned, ms | Berth, ms | Times stock | Times tuned | Floor, ms | Webhook, ms | Pods a second | 99th percentile, s | Peak memory, MiB |\n", nodes)
	fmt.Println("| --- | --: | --: | --: | --: | --: | --: | --: | --: | --: | --: |")
	for i, o := range outcomes {
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %s | %s | %s |\n", chosen[i].name, o.each("%.2f", " | ", cpu), o.times(stock), o.times(tuned), o.cell(floor, "%.2f", cpu),
			o.cell(berth, "%.2f", func(r result) float64 { return r.webhookMillis }), o.each("%.0f", " / ", func(r result) float64 { return r.podsPerSecond }),
			o.each("%.2f", " / ", func(r result) float64 { return r.p99Seconds }), o.each("%.0f", " / ", func(r result) float64 { return r.peakMiB }))
	}
	fmt.Println("\nThree figures in a cell are for stock / tuned / Berth.")
	for i, o := range outcomes {
		if chosen[i].id == recoveryID {
			fmt.Printf("The lost nodes' pods were all bound again after %s s.\n", o.each("%.1f", " / ", func(r result) float64 { return r.seconds }))
		}
	}
	if !slices.ContainsFunc(outcomes, outcome.hasPeers) {
		return
	}
	fmt.Print("\n| Stock / tuned / Berth | Pods beside a peer | Zone skew |\n| --- | --: | --: |\n")
	for i, o := range outcomes {
		if o.hasPeers() {
			fmt.Printf("| %s | %s | %s |\n", chosen[i].name,
				o.each("%.0f", " / ", func(r result) float64 { return r.doubledUp }), o.each("%.1f", " / ", func(r result) float64 { return r.zoneSkew }))
		}
	}
}
