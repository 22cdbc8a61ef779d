#!/usr/bin/env bash
# Runs the policy tests against the oldest API server that Berth supports. See docs/testing.md.
# Usage: [RUN=regexp] hack/test-oldest.sh
set -euo pipefail
cd "$(dirname "$0")/.."
package=kubernetes-server=1.34.3
conda=${XDG_CACHE_HOME:-$HOME/.cache}/berth/${package/=/-}

if [[ ! -x $conda/bin/kube-apiserver ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "test-oldest: needs micromamba, to install $package from conda-forge" >&2
    exit 2
  fi
  micromamba create --yes --quiet --prefix "$conda" --override-channels --channel conda-forge "$package"
fi
BERTH_TEST_APISERVER=$conda/bin/kube-apiserver go test ./test/e2e -count=1 -timeout=20m -v -run "${RUN:-Policy|Policies}"
