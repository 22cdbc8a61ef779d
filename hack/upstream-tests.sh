# shellcheck shell=bash
# Sourced from the project's root by the scripts that run Kubernetes' own tests and benchmarks with Berth's plugins.
root=$PWD
berth=$(go list -m)
script=$(basename "$0" .sh)
work=${XDG_CACHE_HOME:-$HOME/.cache}/berth/$script

die() {
  echo "$script: $*" >&2
  exit 2
}

go mod download k8s.io/kubernetes || die "cannot download Kubernetes' source"
tests=$(go list -m -f '{{.Dir}}' k8s.io/kubernetes)/test/integration

# enter_copy FOLDER
# Makes a folder of test/integration a module outside the project, in which a few of upstream's functions are those of
# test/upstream, and changes to that module. It needs bin/berth-sandbox.
enter_copy() {
  rm -rf "$work/src"
  mkdir -p "$work/src" "$work/bin" "$work/logs"
  cp -R "$tests/$1" "$tests/util" go.mod go.sum "$work/src"
  chmod -R u+w "$work/src"
  cd "$work/src" || exit
  go mod edit -module=integration -require="$berth@v0.0.0" -replace="$berth=$root"
  find . -name '*.go' -exec perl -0pi -e '
    s{"k8s.io/kubernetes/test/integration/(util|'"$1"')\b}{"integration/$1}g;
    s{\b(?:scheduler\.(New|WithFrameworkOutOfTreeRegistry)|configtesting\.(V1ToInternalWithDefaults)|(?<== )new(DefaultComponentConfig))\(}{berth.$+(}g or next;
    s{^import \(}{import ( berth "'"$berth"'/test/upstream"}m;
    s{^\tconfigtesting ".*}()m unless /configtesting\./;
  ' {} +

  printf '#!/usr/bin/env bash\nexec %q etcd --unsafe-no-fsync "$@"\n' "$root/bin/berth-sandbox" >"$work/bin/etcd"
  chmod +x "$work/bin/etcd"
  # The tests would use any etcd that answers at this address, which by default may be somebody's real one.
  export PATH=$work/bin:$PATH KUBE_INTEGRATION_ETCD_URL=http://127.0.0.1:1
}

# compile PROGRAM PACKAGE
compile() { go test -c -mod=mod -vet=off -ldflags '-s -w' -o "$1" "./$2" || die "cannot build the tests of $2"; }
