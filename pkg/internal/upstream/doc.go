// Package upstream holds every hook into kube-scheduler's internals: what Berth wraps, replaces or calls
// that the scheduling framework does not offer to plugins. A new Kubernetes is a change here.
package upstream
