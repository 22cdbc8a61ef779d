package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/containerd/platforms"
)

var (
	knownOS   = []string{"linux", "windows", "freebsd", "darwin", "wasi", "wasip1", "wasip2", "wasip3", "js"}
	knownArch = []string{"amd64", "arm64", "arm", "386", "wasm", "ppc64", "ppc64le", "s390x", "riscv64", "loong64", "mips64", "mips64le"}
)

// IsArchitecture reports whether a platform may name an architecture, as containerd normalises it.
func IsArchitecture(name string) bool {
	return slices.Contains(knownArch, name)
}

// ParsePlatform reads what a person typed: os/arch, os/arch/variant or windows(10.0.20348)/arch.
func ParsePlatform(text string) (platforms.Platform, error) {
	p, err := platforms.Parse(text)
	switch {
	case err != nil || !strings.Contains(text, "/"):
		return p, errors.New("want os/architecture[/variant], such as linux/arm64")
	case !slices.Contains(knownOS, p.OS):
		return p, errors.New("the OS must be one of " + strings.Join(knownOS, ", "))
	case !IsArchitecture(p.Architecture) && p.Architecture != "wasm32":
		return p, errors.New("the architecture must be one of " + strings.Join(knownArch, ", "))
	}
	return p, nil
}
