package spread

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// Barred names a domain that is short and whose nodes are all refused, and says why one of them is. It is empty if there is none.
func (t *Counts) Barred(refusal func(*v1.Node) *reason.Refusal) string {
	for d, share := range t.Layout.Shares {
		if t.Actual[d] >= t.Target[d] {
			continue
		}
		nodes := slices.DeleteFunc(slices.Clone(t.topology.Domains(t.Rule)[share.Domain]), func(node *v1.Node) bool { return !t.Rule.Admits(node) })
		if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node *v1.Node) bool { return refusal(node) == nil }) {
			first := slices.MinFunc(nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
			return fmt.Sprintf("no node with %s=%s can run the pods: %v", t.Rule.TopologyKey, share.Domain, refusal(first))
		}
	}
	return ""
}
