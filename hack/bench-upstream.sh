#!/usr/bin/env bash
# Runs workloads of Kubernetes' own scheduler_perf under the stock scheduler and under Berth, and prints their throughput.
# Usage: hack/bench-upstream.sh [FOLDER/TEST/WORKLOAD]...
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/upstream-tests.sh

workloads=("$@")
if [[ $# -eq 0 ]]; then
  workloads=(
    misc/SchedulingBasic/5000Nodes_10000Pods
    misc/SchedulingWithMixedChurn/5000Nodes
    volumes/SchedulingInTreePVs/5000Nodes_2000Pods
    default_preemption/PreemptionBasic/1000Nodes
  )
fi
for workload in "${workloads[@]}"; do
  # Other folders bring configurations of their own, under which Berth would ask public registries.
  [[ $workload =~ ^(misc|volumes|default_preemption)/.+/.+ ]] || die "$workload is no TEST/WORKLOAD in misc, volumes or default_preemption"
done

enter_copy scheduler_perf
# A workload fails below the throughput that upstream expects of its own machines.
perl -0pi -e 's/^( *)threshold:.*\n(\1 .*\n)*//mg' scheduler_perf/*/performance-config.yaml
# Each folder's program differs only in where it is run.
program=$work/bin/scheduler_perf.test
compile "$program" scheduler_perf/misc

# throughput WORKLOAD stock|berth
throughput() {
  local name=${1#*/} log=$work/logs/${1//\//-}.$2.log began=$SECONDS rate
  # Workloads are chosen by name, so the filter of labels excludes one that none has.
  (cd "scheduler_perf/${1%%/*}" && BERTH_TEST_STOCK=${2#berth} ARTIFACTS=$work/logs "$program" -test.run='^$' -test.benchtime=1x -test.timeout=1h \
    -test.bench="^BenchmarkPerfScheduling\$/^${name//\//\$/^}\$" -perf-scheduling-label-filter=-none -data-items-dir="$work/logs") >"$log" 2>&1 ||
    die "$1 failed under $2; see $log"
  grep -q "^BenchmarkPerfScheduling/$name" "$log" || die "Kubernetes has no workload $1"
  # A workload that ends within two seconds has no figure.
  rate=$(sed -nE 's|.*[[:space:]]([0-9.]+) SchedulingThroughput/Average.*|\1|p' "$log")
  echo "$1, $2: ${rate:-too few} pods a second, in $((SECONDS - began)) s" >&2
  echo "${rate:-0}"
}

rows=
for workload in "${workloads[@]}"; do
  stock=$(throughput "$workload" stock)
  ours=$(throughput "$workload" berth)
  rows+="${workload#*/} $stock $ours"$'\n'
done
printf '\n| Workload | Stock, pods a second | Berth, pods a second | Times stock |\n| --- | --: | --: | --: |\n'
printf %s "$rows" | awk '
  function cell(format, value) { return value ? sprintf(format, value) : "-" }
  { print "| " $1 " | " cell("%.0f", $2) " | " cell("%.0f", $3) " | " cell("%.1f", $2 ? $3 / $2 : 0) " |" }'
