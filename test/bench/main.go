// Bench runs Berth and the stock scheduler in turn on one real control plane, and prints medians.
// It reads /proc, so it needs Linux. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	sizes      = flag.String("nodes", "500,5000", "The cluster sizes.")
	runs       = flag.Int("runs", 3, "How often each contender runs.")
	pods       = flag.Int("pods", 1000, "The pods of a run.")
	replicas   = flag.Int("replicas", 250, "The pods of each of a run's ReplicaSets.")
	namespaces = flag.Int("namespaces", 1, "The namespaces that the resident pods are spread over. A run uses the first.")
	only       = flag.String("only", "", "A regular expression for the contenders to run.")
	profiles   = flag.String("profiles", "", "A folder to write CPU and heap profiles of each run to.")
	binaries   = flag.String("bin", "bin", "The folder with berth, berth-sandbox and kube-scheduler.")
)

func main() {
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return !wanted.MatchString(c.name) })
	for text := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("-nodes: %w", err)
		}
		if err := compare(ctx, nodes, chosen); err != nil {
			return err
		}
	}
	return nil
}

func compare(ctx context.Context, nodes int, chosen []contender) error {
	log.Printf("building a cluster of %d nodes", nodes)
	f, err := newField(ctx, nodes)
	if err != nil {
		return err
	}
	defer f.close()
	results := make([][]result, len(chosen))
	for round := range *runs {
		for i, c := range chosen {
			r, err := f.measure(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("round %d, %s: %+v", round+1, c.name, r)
			results[i] = append(results[i], r)
		}
	}
	fmt.Printf("\n| %d nodes | CPU per pod (ms) | range | pods/s | p99 (s) | peak memory (MiB) |\n| --- | --: | --: | --: | --: | --: |\n", nodes)
	for i, c := range chosen {
		cpu := sorted(results[i], func(r result) float64 { return r.cpuMillis })
		fmt.Printf("| %s | %.2f | %.2f-%.2f | %.0f | %.2f | %.0f |\n", c.name, median(cpu), cpu[0], cpu[len(cpu)-1],
			median(sorted(results[i], func(r result) float64 { return r.podsPerSecond })),
			median(sorted(results[i], func(r result) float64 { return r.p99Seconds })),
			median(sorted(results[i], func(r result) float64 { return r.peakMiB })))
	}
	return nil
}

func sorted(results []result, pick func(result) float64) []float64 {
	values := make([]float64, len(results))
	for i, r := range results {
		values[i] = pick(r)
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
