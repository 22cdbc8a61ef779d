// Package platform decides whether an image can run on a node.
//
// There are two questions. From an index the node's runtime must select an entry, by rules that depend
// on the runtime and its version. What it selected, or a single manifest, the node's CPU must then execute.
package platform

import (
	"regexp"
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/berth-scheduler/berth/pkg/apis/config"
)

// Platform is a normalised OS and architecture. An empty OS or architecture stands for any.
type Platform struct {
	OS      string
	Arch    string
	Variant string
	// OSVersion is a Windows build, such as 10.0.20348.
	OSVersion string
}

const (
	linux   = "linux"
	windows = "windows"
	amd64   = "amd64"
	arm     = "arm"
	arm64   = "arm64"
	i386    = "386"
	wasm    = "wasm"
)

// Wasm is the platform of a Wasm module that states none of its own.
var Wasm = Platform{OS: "wasip1", Arch: wasm}

// word is what a part of a platform may look like. Registries choose these strings and
// messages repeat them, so anything else is replaced.
var word = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,32}$`)

// New normalises a platform as containerd does.
func New(os, arch, variant, osVersion string) Platform {
	clean := func(part string) string {
		if !word.MatchString(part) {
			return "invalid"
		}
		return part
	}
	normal := platforms.Normalize(specs.Platform{OS: clean(os), Architecture: clean(arch), Variant: clean(variant)})
	p := Platform{OS: normal.OS, Arch: normal.Architecture, Variant: normal.Variant}
	if os == "" {
		p.OS = "" // Normalize fills in the OS that Berth itself runs on.
	}
	if p.Arch == "wasm32" {
		p.Arch = wasm
	}
	if p.OS == windows {
		// The fourth number is the monthly patch, which has no bearing on compatibility.
		numbers := strings.Split(clean(osVersion), ".")
		p.OSVersion = strings.Join(numbers[:min(len(numbers), 3)], ".")
	}
	return p
}

// Parse reads what a person typed, as config.ParsePlatform does, and normalises it.
func Parse(text string) (Platform, error) {
	p, err := config.ParsePlatform(text)
	if err != nil {
		return Platform{}, err
	}
	return New(p.OS, p.Architecture, p.Variant, p.OSVersion), nil
}

// String writes the platform as Parse reads it, with * for a part that stands for any.
func (p Platform) String() string {
	os, arch := p.OS, p.Arch
	if os == "" {
		os = "*"
	}
	if arch == "" {
		arch = "*"
	}
	if p.OSVersion != "" {
		os += "(" + p.OSVersion + ")"
	}
	return strings.TrimSuffix(os+"/"+arch+"/"+p.Variant, "/")
}

// IsWasm reports whether the platform is WebAssembly, with any OS.
func (p Platform) IsWasm() bool {
	return p.Arch == wasm
}

// Includes reports whether other is p, or p with a variant or build that p leaves open.
func (p Platform) Includes(other Platform) bool {
	return p.OS == other.OS && p.Arch == other.Arch &&
		(p.Variant == "" || p.Variant == other.Variant) &&
		(p.OSVersion == "" || p.OSVersion == other.OSVersion)
}

func (p Platform) spec() specs.Platform {
	return specs.Platform{OS: p.OS, Architecture: p.Arch, Variant: p.Variant, OSVersion: p.OSVersion}
}
