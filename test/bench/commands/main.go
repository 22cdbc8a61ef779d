// Commands measures what users call, on a cluster of a usual size and on one ten times as large.
// It reads /proc, so it needs Linux. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const growth = 10

var (
	nodes    = flag.Int("nodes", 500, "The nodes of the smaller cluster. It has four pods for each, in Deployments of ten.")
	runs     = flag.Int("runs", 3, "How often each row is measured. The table has the medians.")
	binaries = flag.String("bin", "bin", "The folder with berth and berth-sandbox.")
)

// cost is what one run used.
type cost struct{ cpuMillis, peakMiB float64 }

type row struct {
	name    string
	measure func(context.Context, *site) (cost, error)
}

var rows = []row{
	{"`plan`, a new Deployment", command("10 of 10", "plan", "-n", firstNamespace, "-f", "-")},
	{"`explain`, a Pending pod", command("insufficient cpu", "explain", "-n", firstNamespace, "pod/"+pendingPod)},
	{"`status -A`", command("on target", "status", "-A")},
	{"`audit -A`", command("app-0", "audit", "-A")},
	{"`savings -A`", command("spot", "savings", "-A")},
	{"`dashboard --output`", command("can take the pod", "dashboard", "--output", "-")},
	{"the webhook, a pod", webhook(false)},
	{"the webhook, a pod under an autoscaler", webhook(true)},
}

func main() {
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if *nodes < replicas || *runs < 1 {
		return errors.New("want at least 10 -nodes and 1 of -runs")
	}
	usual, err := measureAll(ctx, *nodes)
	if err != nil {
		return err
	}
	large, err := measureAll(ctx, growth**nodes)
	if err != nil {
		return err
	}
	fmt.Printf("\n| | CPU on %d nodes, ms | On %d, ms | Ratio | Peak memory on %[1]d, MiB | On %[2]d, MiB | Ratio |\n", *nodes, growth**nodes)
	fmt.Println("| --- | --: | --: | --: | --: | --: | --: |")
	for i, r := range rows {
		a, b := usual[i], large[i]
		fmt.Printf("| %s | %s | %s | %.1f | %.0f | %.0f | %.1f |\n", r.name,
			millis(a.cpuMillis), millis(b.cpuMillis), b.cpuMillis/a.cpuMillis, a.peakMiB, b.peakMiB, b.peakMiB/a.peakMiB)
	}
	return nil
}

func millis(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

// measureAll returns each row's medians on a new cluster.
func measureAll(ctx context.Context, nodes int) ([]cost, error) {
	log.Printf("building a cluster of %d nodes", nodes)
	s, err := newSite(ctx, nodes)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	var medians []cost
	for _, r := range rows {
		var cpu, peak []float64
		for range *runs {
			c, err := r.measure(ctx, s)
			if err != nil {
				return nil, fmt.Errorf("%s, on %d nodes: %w", r.name, nodes, err)
			}
			cpu, peak = append(cpu, c.cpuMillis), append(peak, c.peakMiB)
		}
		log.Printf("%s: %.2f ms, %.0f MiB", r.name, cpu, peak)
		medians = append(medians, cost{median(cpu), median(peak)})
	}
	return medians, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
