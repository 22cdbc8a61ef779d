#!/bin/sh
# Usage: dist.sh VERSION OS/ARCH...
set -eu
cd "$(dirname "$0")/.."
version=$1
shift
rm -rf dist
for platform in "$@"; do
  name=berth_${version}_${platform%/*}_${platform#*/}
  mkdir -p "dist/$name/manifests"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -ldflags "$(hack/ldflags.sh "$version")" -o "dist/$name/" ./cmd/...
  cp -R README.md CHANGELOG.md docs "dist/$name/"
  cp -R manifests/chart manifests/examples manifests/hub manifests/install.yaml "dist/$name/manifests/"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done
cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >checksums.txt
