#!/usr/bin/env bash
# Joins a real kubelet and containerd to a test cluster, and compares Berth's verdicts with the node's. See docs/testing.md.
# Usage: [RUN=regexp] hack/test-node.sh [containerd version | debian]...
set -euo pipefail
cd "$(dirname "$0")/.."
work=${XDG_CACHE_HOME:-$HOME/.cache}/berth/test-node
packages=(kubernetes-node=1.34.3 runc=1.4.1)

die() {
  echo "test-node: $*" >&2
  exit 2
}

# The script starts itself again in the namespaces. Nothing that it mounts or configures there is seen outside.
if [[ ${1:-} == --inside ]]; then
  ip link set lo up
  ip address add "$BERTH_NODE_IP/32" dev lo
  for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs $dir; done
  mount --make-rshared /
  # A kubelet insists on these settings, which are the whole machine's. It is shown files that hold them.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  cd test/node
  "$work/node.test" -test.v -test.timeout=20m -test.run="${RUN:-.}"
  exit
fi

[[ $(uname -sm) == "Linux x86_64" ]] || die "needs Linux on amd64"
[[ $EUID -eq 0 ]] || die "needs root, as a kubelet does"
for program in unshare ip ldd; do
  command -v $program >/dev/null || die "needs $program (from util-linux, iproute2 and libc)"
done
case $PWD:$work in /run/* | /var/l[io][bg]/* | *:/run/* | *:/var/l[io][bg]/*) die "cannot work under /run, /var/lib or /var/log, which it hides" ;; esac
isolated=(unshare --mount --net --uts --ipc --pid --fork --kill-child --mount-proc)
"${isolated[@]}" true || die "cannot make namespaces here; a container must be privileged"
mkdir -p "$work"

conda=$work/$(IFS=-; echo "${packages[*]//=/-}")
if [[ ! -x $conda/bin/kubelet ]]; then
  command -v micromamba >/dev/null || die "needs micromamba, to install ${packages[*]} from conda-forge"
  micromamba create --yes --quiet --prefix "$conda" --override-channels --channel conda-forge "${packages[@]}" || die "cannot install ${packages[*]}"
fi

# install_containerd VERSION DIR
install_containerd() {
  if [[ $1 == debian ]]; then
    # Unpacked and not installed, which would start a service.
    (cd "$2" && apt-get download containerd && dpkg --extract containerd_*.deb . && ln -sfn usr/bin bin)
  else
    echo "Building containerd $1, which takes a few minutes, once."
    GOBIN=$2/bin go install -tags no_btrfs,no_devmapper,no_zfs github.com/containerd/containerd/v2/cmd/{containerd-shim-runc-v2,containerd}@"v$1"
  fi
}

make -s build bin/helm
for arch in amd64 386 arm64; do
  GOARCH=$arch go build -ldflags '-s -w' -o "$work/programs/$arch" ./test/node/pause
done
go test -c -o "$work/node.test" ./test/node

# The containers end with the PID namespace, and leave empty cgroups behind. Those that were there before are not ours.
cgroups() { find /sys/fs/cgroup -depth -type d -path '*/k8s.io*'; }
cgroups >"$work/cgroups"
trap 'cgroups | grep -vxFf "$work/cgroups" | xargs -r rmdir || true' EXIT
status=0
for version in "${@:-2.4.2}"; do
  containerd=$work/containerd-$version
  if [[ ! -x $containerd/bin/containerd || ! -x $containerd/bin/containerd-shim-runc-v2 ]]; then
    mkdir -p "$containerd"
    install_containerd "$version" "$containerd" || die "cannot install containerd $version"
  fi
  PATH=$containerd/bin:$conda/bin:$PATH BERTH_NODE_PROGRAMS=$work/programs BERTH_NODE_IP=192.0.2.1 \
    "${isolated[@]}" hack/test-node.sh --inside || status=1
done
exit $status
