#!/usr/bin/env bash
# Runs Kubernetes' own scheduler integration tests with Berth's plugins in every profile. See docs/testing.md.
# Usage: [RUN=regexp] hack/test-upstream.sh [package under test/integration/scheduler]...
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/upstream-tests.sh

make -s build
packages=("$@")
if [[ $# -eq 0 ]]; then
  read -r -d '' -a packages < <(cd "$tests/scheduler" && find filters scoring taint preemption queueing -name main_test.go -exec dirname {} \;) || true
fi

enter_copy scheduler

# run PROGRAM LOG REGEXP
run() { "$1" -test.v -test.timeout=2h -test.run="$3" >"$2" 2>&1; }
# results PASS|FAIL LOG
results() { sed -nE "s/^ *--- $1: (Test[^ ]*) \(.*/\1/p" "$2" | sort -u; }

status=0
for package in "${packages[@]}"; do
  [[ -f scheduler/$package/main_test.go ]] || die "Kubernetes has no tests in test/integration/scheduler/$package"
  program=$work/bin/${package//\//-}.test log=$work/logs/${package//\//-}
  compile "$program" "scheduler/$package"
  SECONDS=0
  if run "$program" "$log.berth.log" "${RUN:-.}"; then
    passed=$(results PASS "$log.berth.log" | grep -c .) || die "no test of $package ran"
    echo "ok    $package: $passed tests and subtests in $SECONDS s"
    continue
  fi
  failed=$(results FAIL "$log.berth.log")
  # With no PASS or FAIL at its end the program crashed, and with no failed test it leaked a goroutine.
  if [[ -z $failed ]] || ! grep -qx FAIL "$log.berth.log"; then
    echo "FAIL  $package: it crashed or leaked a goroutine; see $log.berth.log"
    status=1
    continue
  fi
  BERTH_TEST_STOCK=1 run "$program" "$log.stock.log" "^($(grep -v / <<<"$failed" | paste -sd '|' -))\$" || true
  faults=$(comm -12 <(echo "$failed") <(results PASS "$log.stock.log"))
  if [[ -n $faults ]]; then
    printf 'FAIL  %s: these fail only with Berth; see %s\n%s\n' "$package" "$log.berth.log" "$faults"
    status=1
  else
    printf '?     %s: these fail without Berth too, and so prove nothing; see %s\n%s\n' "$package" "$log.stock.log" "$failed"
    [[ $status -ne 0 ]] || status=2
  fi
done
exit $status
