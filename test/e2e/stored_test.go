package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
)

// The releases, by their commits.
const firstRelease, lastRelease = "d2933c7", "c822aba"

// release returns a folder with a release's files, and its program.
func (e *env) release(commit string) (dir, program string) {
	e.Helper()
	target := filepath.Join("bin/released", commit, "berth")
	if out, err := exec.Command("make", "-C", root, target).CombinedOutput(); err != nil {
		e.Fatalf("building the release %s: %v\n%s", commit, err, out)
	}
	program = filepath.Join(root, target)
	return filepath.Dir(program), program
}

func TestAnUpgradeLeavesSplitsOnTargetAlone(t *testing.T) {
	for commit, spilledCost := range map[string]string{firstRelease: "-2147483648", lastRelease: "-67108864"} {
		t.Run(commit, func(t *testing.T) { upgradeStoredData(setupAlone(t), commit, spilledCost) })
	}
}

// upgradeStoredData starts from a release that gives a spilled pod this deletion cost.
func upgradeStoredData(e *env, commit, spilledCost string) {
	dir, program := e.release(commit)
	manifest, err := os.ReadFile(filepath.Join(dir, "manifests/install.yaml"))
	e.must(errors.Join(err, e.InstallFrom(e.ctx, manifest)))
	e.UseBerth(program)
	e.apply(zoned("a1")[0], zoned("b1")[0], holding(0, zoned("c1")[0]))
	e.start()
	e.applyPolicy(policy("web", "a=20,b=80"), policy("even", "", noSettle, "nodeSelector: {matchExpressions: [{key: "+zone+", operator: NotIn, values: [c]}]}"), policy("spilled", "c=100"))
	e.apply(deployment("web", 10, multi), deployment("even", 5, multi), onto("a=7,b=3", deployment("annotated", 5, multi)), onto("a,b", statefulSet("set", 4, multi)),
		deployment("spilled", 1, multi, spec("nodeSelector: {%s: a}", zone)))
	versions := func() (all []string) {
		for app, want := range map[string]int{"web": 10, "even": 5, "annotated": 5, "set": 4} {
			e.until(func() error { counts := e.placement(app, zone); return equal(counts["a"]+counts["b"], want) })
			for _, pod := range e.pods(app) {
				all = append(all, pod.Name+"@"+pod.ResourceVersion)
			}
		}
		slices.Sort(all)
		return all
	}
	e.expectVerdict("web", "a:2 b:8", "OnTarget")
	e.expect("spilled", zone, "a:1")
	e.until(func() error { return equal(e.pods("spilled")[0].Annotations[v1.PodDeletionCost], spilledCost) })
	before := versions()

	e.berth.Kill()
	e.UseBerth(options.Berth)
	e.must(e.Install(e.ctx))
	e.start()
	e.until(func() error { return equal(e.pods("spilled")[0].Annotations[v1.PodDeletionCost], "-67108864") })
	e.expectCondition("spilled", "Balanced", "NoRoom")
	e.nudge()
	e.expectVerdict("web", "a:2 b:8", "OnTarget")
	if after := versions(); !slices.Equal(before, after) {
		e.Errorf("pods were moved or rewritten:\n%v\n%v", before, after)
	}
	e.expectEvictions(0)
}
