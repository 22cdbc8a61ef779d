// Package version says which Berth this is.
package version

import "runtime/debug"

// stamped is set by the Makefile.
var stamped string

// Berth returns Berth's own version.
func Berth() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Kubernetes returns the version of the Kubernetes code inside.
func Kubernetes() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/kubernetes" {
				return module.Version
			}
		}
	}
	return "unknown"
}
