package platform

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Isolation is how a Windows container is kept apart from its host, which decides the builds that it may have.
// It has no bearing on an index: containerd selects from that for the host's build, whatever the pod asks for.
type Isolation uint8

// The kinds of isolation.
const (
	// Process shares the host's kernel, and so needs a build that is compatible with it.
	Process Isolation = iota
	// HyperV boots the image's own kernel, which may be older than the host's.
	HyperV
	// HostProcess runs on the host's own files, so the image's build is of no account.
	HostProcess
)

// IsolationOf returns that of a runtime handler. Some installers add a handler for each build, named after containerd's own.
func IsolationOf(handler string) Isolation {
	if strings.HasPrefix(handler, "runhcs-wcow-hypervisor") {
		return HyperV
	}
	return Process
}

// Under returns the node as it is for a container with this isolation.
func (n Node) Under(isolation Isolation) Node {
	n.isolation = isolation
	return n
}

// waives reports whether a container runs on a host even if their builds are not compatible.
func (i Isolation) waives(host, container Platform) bool {
	if i != HyperV {
		return i == HostProcess
	}
	hosts, hostErr := version.ParseGeneric(host.OSVersion)
	own, ownErr := version.ParseGeneric(container.OSVersion)
	return hostErr == nil && ownErr == nil && hosts.AtLeast(own)
}
