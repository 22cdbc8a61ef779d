#!/bin/sh
# Usage: cover.sh PERCENT
# Runs the unit tests, prints their statement coverage of pkg/internal, and fails under PERCENT.
set -eu
cd "$(dirname "$0")/.."
profile=bin/cover.out
mkdir -p bin
module=$(go list -m)
measured=$(go list ./pkg/internal/... | grep -v /internal/test/ | paste -s -d , -)
# Packages with no tests are named too, or the profile would leave their statements out.
tested=$(go list ./... | grep -v "^$module/test/")
status=0
# shellcheck disable=SC2086 # One argument for each package.
go test -count=1 -coverpkg "$measured" -coverprofile "$profile" $tested >bin/cover.log 2>&1 || status=$?
# Each test program reports its own share of the whole, which says nothing.
sed -e '/^[[:space:]].*coverage: 0.0% of statements$/d' -e '/\[no test files\]$/d' -e 's/[[:space:]]*coverage: .* of statements in .*//' bin/cover.log
[ "$status" -eq 0 ] || exit "$status"

# A block has a line in the profile for each test program.
awk -v floor="$1" -v module="$module/" '
  NR > 1 { statements[$1] = $2; if ($3 > 0) reached[$1] = $2 }
  END {
    for (block in statements) {
      name = substr(block, length(module) + 1)
      sub("/[^/]*$", "", name)
      all[name] += statements[block]; hit[name] += reached[block]
      total += statements[block]; covered += reached[block]
    }
    for (name in all) if (all[name]) printf "%6.1f %%  %s\n", 100 * hit[name] / all[name], name | "sort -k 3"
    close("sort -k 3")
    printf "%6.1f %%  of %d statements; the floor is %d %%\n", 100 * covered / total, total, floor
    exit 100 * covered < floor * total
  }' "$profile" || { echo "Coverage is too low. \"go tool cover -html $profile\" shows what no test reaches." >&2; exit 1; }
