// Bench runs the stock scheduler, a tuned one and Berth in turn on one real control plane, and prints medians.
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
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	sizes      = flag.String("nodes", "100,1000,5000", "The cluster sizes.")
	runs       = flag.Int("runs", 1, "The rounds. In each, every contender runs every task.")
	seed       = flag.Uint64("seed", 1, "The seed of the cluster. A round draws its workloads from this plus its number.")
	pods       = flag.Int("pods", 1000, "The pods of a task.")
	replicas   = flag.Int("replicas", 250, "The pods of a workload, where the task does not say. At most half the nodes.")
	namespaces = flag.Int("namespaces", 20, "The namespaces that the resident pods are spread over. Most tasks use the first.")
	only       = flag.String("only", "^(main|more)/", "A regular expression for the ids of the tasks to run: "+strings.Join(taskIDs(), ", ")+".")
	entered    = flag.String("contenders", "stock,tuned,Berth,floor", "The schedulers to run.")
	residents  = flag.Int("residents", 4, "The resident pods of each node.")
	profiles   = flag.String("profiles", "", "A folder for each task's CPU, heap and allocation profiles. Taking them forces collections, which skews the figures.")
	binaries   = flag.String("bin", "bin", "The folder with berth, berth-sandbox and kube-scheduler.")
)

func main() {
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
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
	chosen := slices.DeleteFunc(slices.Clone(tasks), func(t task) bool { return !wanted.MatchString(t.id) })
	if len(chosen) == 0 {
		return fmt.Errorf("-only matches none of %q", taskIDs())
	}
	var running []contender
	known := append(slices.Clone(contenders), floor)
	for name := range strings.SplitSeq(*entered, ",") {
		if running = append(running, contender(name)); !slices.Contains(known, contender(name)) {
			return fmt.Errorf("-contenders: %q is not one of %q", name, known)
		}
	}
	for text := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("-nodes: %w", err)
		}
		if err := compare(ctx, nodes, running, chosen); err != nil {
			return err
		}
	}
	return nil
}

func compare(ctx context.Context, nodes int, running []contender, chosen []task) error {
	log.Printf("building a cluster of %d nodes", nodes)
	f, err := newField(ctx, nodes)
	if err != nil {
		return err
	}
	defer f.close()
	outcomes := make([]outcome, len(chosen))
	for i := range outcomes {
		outcomes[i] = outcome{}
	}
	defer report(nodes, chosen, outcomes) // After a failure too, with what there is.
	for round := 1; round <= *runs; round++ {
		for _, c := range running {
			if err := f.takeTurn(ctx, c, round, chosen, outcomes); err != nil {
				return fmt.Errorf("round %d, %s: %w", round, c, err)
			}
		}
	}
	return nil
}

// takeTurn starts a contender afresh, and has it run the tasks one after another.
func (f *field) takeTurn(ctx context.Context, c contender, round int, chosen []task, outcomes []outcome) error {
	e, err := f.enter(ctx, c)
	defer e.stop()
	if err != nil {
		return err
	}
	if _, err := f.newRace(e, warmUp, round).measure(ctx); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	for i, t := range chosen {
		if t.berthOnly && c != berth {
			continue
		}
		r, err := f.newRace(e, t, round).measure(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", t.id, err)
		}
		log.Printf("round %d  %-5s  %-12s  %s", round, c, t.id, r)
		outcomes[i][c] = append(outcomes[i][c], r)
	}
	return nil
}
