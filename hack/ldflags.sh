#!/bin/sh
# Prints the linker flags for a Berth version. component-base must get the Kubernetes version, because feature gates read it.
set -eu
kubernetes=$(awk '$1 == "k8s.io/kubernetes" {print $2}' "$(dirname "$0")/../go.mod")
minor=$(echo "$kubernetes" | cut -d. -f2)
base=k8s.io/component-base/version
echo "-s -w -X github.com/berth-scheduler/berth/pkg/internal/kube/version.stamped=$1" \
  "-X $base.gitVersion=$kubernetes -X $base.gitMajor=1 -X $base.gitMinor=$minor"
