package platform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
)

// Node is all that a verdict depends on. It is comparable, so alike nodes can share one verdict.
type Node struct {
	os, arch, variant, build string
	// runtime is status.nodeInfo.containerRuntimeVersion.
	runtime string
	// extra is the annotation berth.dev/extra-platforms.
	extra string
	// x86Level is the highest level that node-feature-discovery found, such as v3, or empty.
	x86Level string
	// isolation is that of the container in question.
	isolation Isolation
}

const x86LevelLabel = "feature.node.kubernetes.io/cpu-cpuid.X86_64_V"

// isUsual is a quick test for names that need no normalising.
func isUsual(os, arch string) bool {
	return (os == linux || os == windows) && (arch == amd64 || arch == arm64 || config.IsArchitecture(arch))
}

// NodeOf reads a node. It runs in Filter, so it parses nothing but odd spellings, such as Linux or aarch64.
func NodeOf(node *v1.Node) Node {
	info := &node.Status.NodeInfo
	n := Node{
		os:      cmp.Or(node.Labels[v1.LabelOSStable], info.OperatingSystem),
		arch:    cmp.Or(node.Labels[v1.LabelArchStable], info.Architecture),
		runtime: info.ContainerRuntimeVersion,
		extra:   node.Annotations[apis.AnnotationExtraPlatforms],
	}
	if !isUsual(n.os, n.arch) {
		normal := New(n.os, n.arch, "", "")
		n.os, n.arch, n.variant = normal.OS, normal.Arch, normal.Variant
	}
	if n.os == windows {
		n.build = node.Labels[v1.LabelWindowsBuild]
	}
	if n.arch != amd64 {
		n.variant = cmp.Or(node.Labels[apis.LabelArchVariant], n.variant)
		return n
	}
	switch "true" {
	case node.Labels[x86LevelLabel+"4"]:
		n.x86Level = "v4"
	case node.Labels[x86LevelLabel+"3"]:
		n.x86Level = "v3"
	case node.Labels[x86LevelLabel+"2"]:
		n.x86Level = "v2"
	case node.Labels[x86LevelLabel+"1"]:
		n.x86Level = "v1"
	}
	return n
}

// NodeFor returns a node of the given platform of which nothing else is known.
func NodeFor(p Platform) Node {
	if p.Arch == amd64 {
		return Node{os: p.OS, arch: amd64, build: p.OSVersion, x86Level: p.Variant}
	}
	return Node{os: p.OS, arch: p.Arch, variant: p.Variant, build: p.OSVersion}
}

// OS returns the node's OS, or "" if it states none.
func (n Node) OS() string {
	return n.os
}

// Arch returns the node's architecture, or "" if it states none.
func (n Node) Arch() string {
	return n.arch
}

// Platform returns the node's own platform.
func (n Node) Platform() Platform {
	return New(n.os, n.arch, n.variant, n.build)
}

// String is the node's platform, with its x86 level if that is known.
func (n Node) String() string {
	p := n.Platform()
	p.Variant = cmp.Or(n.x86Level, p.Variant)
	return p.String()
}

// extras returns the valid entries of the node's extra-platforms annotation.
func (n Node) extras() []Platform {
	if n.extra == "" {
		return nil
	}
	var extras []Platform
	for text := range strings.SplitSeq(n.extra, ",") {
		if p, err := Parse(strings.TrimSpace(text)); err == nil {
			extras = append(extras, p)
		}
	}
	return extras
}

// The runtimes whose rules are known.
const (
	containerd = "containerd"
	docker     = "docker"
	crio       = "cri-o"
)

func (n Node) runtimeName() string {
	name, _, _ := strings.Cut(n.runtime, "://")
	return name
}

var transferServiceSince = version.MajorMinor(2, 1)

// pullsLocally reports whether the node's containerd pulls without its transfer service, which takes only
// the exact platform. k3s and RKE2, whose builds both end in -k3sN, turn that service off.
func (n Node) pullsLocally() bool {
	_, release, _ := strings.Cut(n.runtime, "://")
	parsed, err := version.ParseGeneric(release)
	return strings.Contains(release, "k3s") || (err == nil && parsed.LessThan(transferServiceSince))
}

// wanted is the platform that the node's runtime asks for.
func (n Node) wanted() specs.Platform {
	own := n.Platform().spec()
	if own.Architecture == arm64 {
		own.Variant = "" // The label tells what the CPU runs. Runtimes ask for plain arm64 on every one.
	}
	return own
}

// complete fills in an OS that a platform leaves out, as a runtime does with its own.
func (n Node) complete(p Platform) specs.Platform {
	p.OS = cmp.Or(p.OS, n.os)
	return p.spec()
}

// selector returns the rule by which the node's runtime picks an entry from an index.
func (n Node) selector() platforms.MatchComparer { return selectors(n) }

func (n Node) newSelector() platforms.MatchComparer {
	own := n.wanted()
	switch runtime := n.runtimeName(); {
	case runtime == docker, runtime == containerd && n.pullsLocally(), runtime == crio && n.arch == arm:
		return platforms.Only(own)
	case runtime == containerd, runtime == crio:
		return platforms.OnlyStrict(own)
	}
	// Of any other runtime nothing is known but what the node's operator says.
	accepted := []specs.Platform{own}
	for _, extra := range n.extras() {
		accepted = append(accepted, extra.spec())
	}
	return platforms.Ordered(accepted...)
}

// acceptsConfig reports whether the node's runtime takes an entry that states no platform, given that of its
// config. Every containerd matches the config with fall-backs, and CRI-O does not look at it.
func (n Node) acceptsConfig(p Platform) bool {
	if runtime := n.runtimeName(); runtime == crio || (p.Arch == "" && runtime != containerd) {
		return true
	}
	return platforms.Only(n.wanted()).Match(n.complete(p)) || n.selector().Match(n.complete(p))
}

// executes reports whether the node can run a binary built for p.
func (n Node) executes(p Platform) bool { return executions(binary{n, p}) }

func (b binary) executes() bool {
	n, p := b.node, b.platform
	cpu := n.Platform()
	// A level that no label states is taken to be high enough: most nodes have no such label.
	switch {
	case cpu.Arch == amd64:
		cpu.Variant = cmp.Or(n.x86Level, "v4")
	case cpu.Arch == arm64 && n.variant == "" && p.Arch == arm64:
		cpu.Variant = p.Variant
	}
	return slices.ContainsFunc(append(n.extras(), cpu), func(cpu Platform) bool {
		p := p
		p.OS = cmp.Or(p.OS, cpu.OS)
		if p.Arch == "" {
			p.Arch, p.Variant = cpu.Arch, cpu.Variant
		}
		if n.isolation.waives(cpu, p) {
			p.OSVersion = ""
		}
		// containerd's matcher lets arm64 run 32-bit ARM, which many servers cannot.
		return (cpu.Arch != arm64 || p.Arch != arm) && platforms.Only(cpu.spec()).Match(p.spec())
	})
}
