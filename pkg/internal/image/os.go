package image

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// podOS is the OS that a pod asks for. A kubelet of another one rejects the pod, whatever its images.
type podOS struct {
	// field is spec.os.name, and label the pod's own label kubernetes.io/os, which counts even if it is empty.
	field, label string
	labelled     bool
}

func osOf(pod *v1.Pod) podOS {
	var os podOS
	os.label, os.labelled = pod.Labels[v1.LabelOSStable]
	if pod.Spec.OS != nil {
		os.field = string(pod.Spec.OS.Name)
	}
	return os
}

func (all Images) podOS() podOS {
	if len(all) == 0 {
		return podOS{}
	}
	return all[0].os
}

// OS returns the OS that the pod asks for, by spec.os or by its label kubernetes.io/os, and whether it asks
// for one. The name is empty if no node can have it, as when the two differ.
func (all Images) OS() (string, bool) {
	os := all.podOS()
	switch {
	case !os.labelled:
		return os.field, os.field != ""
	case os.field != "" && os.field != os.label:
		return "", true
	}
	return os.label, true
}

// AdmittedBy reports whether the node has the OS that the pod asks for, as far as is known.
func (all Images) AdmittedBy(node platform.Node) bool {
	name, asked := all.OS()
	return !asked || node.OS() == "" || node.OS() == name
}

// WrongOS is a node of another OS than the pod asks for.
type WrongOS struct {
	Node platform.Node
	pod  podOS
}

// Words implements reason.Reason.
func (w WrongOS) Words() reason.Words {
	where, name := "spec.os", w.pod.field
	if name == "" || name == w.Node.OS() {
		where, name = "label "+v1.LabelOSStable, w.pod.label
	}
	return reason.Words{
		Verb: reason.Are, Problem: fmt.Sprintf("%s, but the pod's %s is %q", w.Node.OS(), where, name),
		Fix: "add a node of that OS, or correct the pod",
	}
}
