#!/usr/bin/env bash
# Runs Kubernetes' own scheduler integration tests with Berth's plugins in every profile. See docs/testing.md.
# Usage: [RUN=regexp] hack/test-upstream.sh [package under test/integration/scheduler]...
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
berth=$(go list -m)
work=${XDG_CACHE_HOME:-$HOME/.cache}/berth/test-upstream

die() {
  echo "test-upstream: $*" >&2
  exit 2
}

make -s build
go mod download k8s.io/kubernetes || die "cannot download Kubernetes' source"
tests=$(go list -m -f '{{.Dir}}' k8s.io/kubernetes)/test/integration
packages=("$@")
if [[ $# -eq 0 ]]; then
  read -r -d '' -a packages < <(cd "$tests/scheduler" && find filters scoring taint preemption queueing -name main_test.go -exec dirname {} \;) || true
fi

# The tests become a module outside the project, in which three of upstream's functions are those of test/upstream.
rm -rf "$work/src"
mkdir -p "$work/src" "$work/bin" "$work/logs"
cp -R "$tests/scheduler" "$tests/util" go.mod go.sum "$work/src"
chmod -R u+w "$work/src"
cd "$work/src"
go mod edit -module=integration -require="$berth@v0.0.0" -replace="$berth=$root"
find . -name '*.go' -exec perl -0pi -e '
  s{"k8s.io/kubernetes/test/integration/(util|scheduler)\b}{"integration/$1}g;
  s{\b(?:scheduler\.(New|WithFrameworkOutOfTreeRegistry)|configtesting\.(V1ToInternalWithDefaults))\(}{berth.$+(}g or next;
  s{^import \(}{import ( berth "'"$berth"'/test/upstream"}m;
  s{^\tconfigtesting ".*}()m unless /configtesting\./;
' {} +

printf '#!/usr/bin/env bash\nexec %q etcd --unsafe-no-fsync "$@"\n' "$root/bin/berth-sandbox" >"$work/bin/etcd"
chmod +x "$work/bin/etcd"
# The tests would use any etcd that answers at this address, which by default may be somebody's real one.
export PATH=$work/bin:$PATH KUBE_INTEGRATION_ETCD_URL=http://127.0.0.1:1

# run PROGRAM LOG REGEXP
run() { "$1" -test.v -test.timeout=2h -test.run="$3" >"$2" 2>&1; }
# results PASS|FAIL LOG
results() { sed -nE "s/^ *--- $1: (Test[^ ]*) \(.*/\1/p" "$2" | sort -u; }

status=0
for package in "${packages[@]}"; do
  [[ -f scheduler/$package/main_test.go ]] || die "Kubernetes has no tests in test/integration/scheduler/$package"
  program=$work/bin/${package//\//-}.test log=$work/logs/${package//\//-}
  go test -c -mod=mod -vet=off -ldflags '-s -w' -o "$program" "./scheduler/$package" || die "cannot build the tests of $package"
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
