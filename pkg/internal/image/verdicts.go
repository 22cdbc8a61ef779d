package image

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
)

// maxReasons keeps a pod of very many images from making a message of as many.
const maxReasons = 8

// Verdicts judges nodes for one pod's images. It works each kind of node out once, and even a large
// cluster has few. It is safe for concurrent use.
type Verdicts struct {
	images Images

	mu    sync.RWMutex
	kinds map[platform.Node]*verdict
}

// verdict is for one kind of node.
type verdict struct {
	// reasons holds that of each image, or nil, for a node that has to pull them. The refusal is made of those.
	reasons []reason.Reason
	refusal *reason.Refusal
	// cached holds the images for which a node's own copy may change that.
	cached []cachedImage
}

// Verdicts returns a judge of nodes.
func (all Images) Verdicts() *Verdicts {
	return &Verdicts{images: all, kinds: map[platform.Node]*verdict{}}
}

// Of returns why a kubelet would not start the pod's containers on the node, or nil if it would, as far as is known.
func (v *Verdicts) Of(node *v1.Node) *reason.Refusal {
	return v.ofKind(platform.NodeOf(node)).on(node)
}

// For is Of for a scheduler's node, whose index of images spares going over its list.
func (v *Verdicts) For(node fwk.NodeInfo) *reason.Refusal {
	kind := v.ofKind(platform.NodeOf(node.Node()))
	if kind.restsOnCopy(node) {
		return kind.on(node.Node())
	}
	return kind.refusal
}

// RestsOnCopy reports whether a node's own copy of an image can give it another verdict than its kind has.
func (v *Verdicts) RestsOnCopy(node fwk.NodeInfo) bool {
	return v.ofKind(platform.NodeOf(node.Node())).restsOnCopy(node)
}

func (v *verdict) restsOnCopy(node fwk.NodeInfo) bool {
	return slices.ContainsFunc(v.cached, func(image cachedImage) bool { return lists(node, image.names) })
}

// PassAll reports whether there are some kinds of node, and a node of each would pull and run the images.
func (v *Verdicts) PassAll(kinds []platform.Node) bool {
	return len(kinds) > 0 && !slices.ContainsFunc(kinds, func(kind platform.Node) bool { return v.ofKind(kind).refusal != nil })
}

// Uniform reports whether all nodes of a kind get the same verdict, given a test for the names of images that any of them lists.
func (v *Verdicts) Uniform(kind platform.Node, listed func(name string) bool) bool {
	return !slices.ContainsFunc(v.ofKind(kind).cached, func(image cachedImage) bool { return slices.ContainsFunc(image.names, listed) })
}

func (v *Verdicts) ofKind(node platform.Node) *verdict {
	v.mu.RLock()
	kind := v.kinds[node]
	v.mu.RUnlock()
	if kind == nil {
		kind = v.images.judge(node)
		v.mu.Lock()
		v.kinds[node] = kind
		v.mu.Unlock()
	}
	return kind
}

func (all Images) judge(node platform.Node) *verdict {
	if !all.AdmittedBy(node) {
		return &verdict{refusal: reason.Refuse(WrongOS{node, all.podOS()})}
	}
	kind := &verdict{reasons: make([]reason.Reason, len(all))}
	for i, image := range all {
		finding := image.On(node)
		if finding.Standing == evidence.Closed {
			image.Evidence = nil
		}
		fits := image.Fits(node)
		// A pull that the registry explains adds nothing, and says nothing of the nodes that need not pull.
		if finding.Standing == evidence.Closed && (fits || finding.Reason != v1alpha1.NoMatchingManifest) {
			kind.reasons[i] = FailedThere{image.Name, finding}
			continue
		}
		if !fits {
			kind.reasons[i] = image.whyNot(node)
		}
		if !image.usesNodesCopy() {
			continue
		}
		if unfit := image.unfitVersions(node); !fits || len(unfit) > 0 {
			kind.cached = append(kind.cached, cachedImage{i, image.ListedAs(), unfit})
		}
	}
	kind.refusal = refuse(kind.reasons)
	return kind
}

// on applies the verdict to one node, whose kubelet does not pull what it holds.
func (v *verdict) on(node *v1.Node) *reason.Refusal {
	var reasons []reason.Reason
	for _, image := range v.cached {
		why, held := image.judge(node)
		if held && (why == nil) != (v.reasons[image.index] == nil) {
			if reasons == nil {
				reasons = slices.Clone(v.reasons)
			}
			reasons[image.index] = why
		}
	}
	if reasons == nil {
		return v.refusal
	}
	return refuse(reasons)
}

// refuse leaves out the reasons that are nil, or read like an earlier one.
func refuse(reasons []reason.Reason) *reason.Refusal {
	var distinct []reason.Reason
	for _, why := range reasons {
		if why != nil && len(distinct) < maxReasons && !slices.ContainsFunc(distinct, func(r reason.Reason) bool { return r.Words() == why.Words() }) {
			distinct = append(distinct, why)
		}
	}
	return reason.Refuse(distinct...)
}

// whyNot says why an image does not fit a kind of node.
func (i Image) whyNot(node platform.Node) reason.Reason {
	if !i.Platforms.Direct {
		switch fallback := i.Platforms.Fallback; {
		case i.lacksChildFor(node):
			return MissingChild{i.Name, node}
		case fallback != nil && i.Platforms.Pick(node) == nil && platform.Of(fallback.Platform).RunsOn(node):
			return UnstatedEntry{i.Name, node}
		}
	}
	return Mismatch{i, node.Under(i.isolation)}
}
