package platform

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

const (
	oldContainerd = "containerd://1.7.27"
	newContainerd = "containerd://2.1.0"
	k3s           = "containerd://2.1.5-k3s1"
	onCRIO        = "cri-o://1.34.0"
)

// node takes more labels, or the extra-platforms annotation, as keys and values in turn.
func node(platform, runtime string, pairs ...string) Node {
	os, arch, _ := strings.Cut(platform, "/")
	n := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelOSStable: os, v1.LabelArchStable: arch}}}
	for i := 0; i < len(pairs); i += 2 {
		n.Labels[pairs[i]] = pairs[i+1]
	}
	n.Annotations, n.Status.NodeInfo.ContainerRuntimeVersion = n.Labels, runtime
	return NodeOf(n)
}

func parse(text string) Platform {
	text, version, _ := strings.Cut(text, ":")
	parts := append(strings.Split(text, "/"), "", "")
	return New(parts[0], parts[1], parts[2], version)
}

func single(text string) Image { return Of(parse(text)) }

func index(texts ...string) Image {
	var image Image
	for _, text := range texts {
		image.Entries = append(image.Entries, Entry{Platform: parse(text)})
	}
	return image
}

func TestRunsOn(t *testing.T) {
	const extra, variant, build = apis.AnnotationExtraPlatforms, apis.LabelArchVariant, v1.LabelWindowsBuild
	for name, tc := range map[string]struct {
		image Image
		node  Node
		want  bool
	}{
		"aliases are normalised":                       {index("Linux/aarch64/v8"), node("linux/arm64", newContainerd), true},
		"a plain entry on a v9 CPU":                    {index("linux/arm64"), node("linux/arm64", newContainerd, variant, "v9"), true},
		"Wasm beside another platform is not anything": {Of(Wasm, parse("linux/s390x")), node("linux/amd64", newContainerd), false},
		"Linux on Windows":                             {single("linux/amd64"), node("windows/amd64", newContainerd), false},
		"arm defaults to v7":                           {index("linux/arm/v7"), node("linux/arm", newContainerd), true},
		"v7 on a v6 node":                              {single("linux/arm/v7"), node("linux/arm", newContainerd, variant, "v6"), false},
		"a v6 manifest on v7":                          {single("linux/arm/v6"), node("linux/arm", newContainerd), true},
		"a v6 entry on v7, old containerd":             {index("linux/arm/v6"), node("linux/arm", oldContainerd), true},
		"a v6 entry on v7, new containerd":             {index("linux/arm/v6"), node("linux/arm", newContainerd), false},
		"a v6 entry on v7, CRI-O":                      {index("linux/arm/v6"), node("linux/arm", onCRIO), true},
		"a v6 entry on v7, k3s":                        {index("linux/arm/v6"), node("linux/arm", k3s), true},
		"a 386 entry, k3s":                             {index("linux/386"), node("linux/amd64", k3s), true},
		"an entry with no OS takes the node's":         {index("/amd64"), node("windows/amd64", newContainerd), true},
		"a 386 entry, CRI-O":                           {index("linux/386"), node("linux/amd64", onCRIO), false},
		"32-bit ARM on arm64":                          {single("linux/arm/v7"), node("linux/arm64", oldContainerd), false},
		"32-bit ARM on arm64 that has it":              {single("linux/arm/v7"), node("linux/arm64", newContainerd, extra, "linux/arm/v7"), true},
		"an arm entry is selected but cannot run":      {index("linux/arm/v7"), node("linux/arm64", oldContainerd), false},
		"an arm entry is selected and can run":         {index("linux/arm/v7"), node("linux/arm64", oldContainerd, extra, "linux/arm/v7"), true},
		"emulation runs a manifest":                    {single("linux/arm64"), node("linux/amd64", newContainerd, extra, "bogus, linux/arm64"), true},
		"emulation selects no entry":                   {index("linux/arm64"), node("linux/amd64", newContainerd, extra, "linux/arm64"), false},
		"an unknown runtime is taken at its word":      {index("linux/arm64"), node("linux/amd64", "", extra, "linux/arm64"), true},
		"x86 v3 on a v2 CPU":                           {single("linux/amd64/v3"), node("linux/amd64", newContainerd, x86LevelLabel+"1", "true", x86LevelLabel+"2", "true"), false},
		"x86 v3 on a v4 CPU":                           {single("linux/amd64/v3"), node("linux/amd64", newContainerd, x86LevelLabel+"4", "true"), true},
		"x86 v3 on an unlabelled CPU":                  {single("linux/amd64/v3"), node("linux/amd64", newContainerd), true},
		"Windows 2022 on 2019":                         {index("windows/amd64:10.0.20348.2700"), node("windows/amd64", newContainerd, build, "10.0.17763"), false},
		"Windows 2019 on 2022":                         {single("windows/amd64:10.0.17763.1"), node("windows/amd64", newContainerd, build, "10.0.20348"), false},
		"Windows 2019 on 2019":                         {index("windows/amd64:10.0.20348.1", "windows/amd64:10.0.17763.1"), node("windows/amd64", newContainerd, build, "10.0.17763"), true},
		"Windows 2022 on 2025":                         {index("windows/amd64:10.0.20348.1"), node("windows/amd64", newContainerd, build, "10.0.26100"), true},
		"Windows with no build":                        {index("windows/amd64"), node("windows/amd64", newContainerd, build, "10.0.17763"), true},
		"Wasm in any spelling on any CPU":              {single("WASI/Wasm32"), node("linux/s390x", newContainerd), true},
		"a node that states no platform is no cause":   {index("linux/arm64"), node("", ""), true},
	} {
		if got := tc.image.RunsOn(tc.node); got != tc.want {
			t.Errorf("%s: RunsOn = %t", name, got)
		}
	}
}

func TestOnlyTheBestNestedIndexIsFollowed(t *testing.T) {
	empty := index("linux/arm64")
	image := Image{Entries: []Entry{{Platform: parse("linux/386")}, {Platform: parse("linux/amd64"), Nested: &empty}}}
	if image.RunsOn(node("linux/amd64", oldContainerd)) {
		t.Error("the runtime came back for the second best entry")
	}
}

func TestMountsOn(t *testing.T) {
	amd := node("linux/amd64", newContainerd)
	if !single("linux/arm64").MountsOn(amd) || index("linux/arm64").MountsOn(amd) || !index("linux/amd64").MountsOn(amd) {
		t.Error("a volume's index must match, and its single manifest need not")
	}
}

func TestRegistryTextStaysOutOfMessages(t *testing.T) {
	if got := New("linux\x1b[2J", strings.Repeat("a", 99), "", "").String(); got != "invalid/invalid" {
		t.Errorf("String = %q", got)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"linux/x86_64": "linux/amd64", "linux/arm": "linux/arm/v7", "windows(10.0.20348)/amd64": "windows(10.0.20348)/amd64", "wasip1/wasm": "wasip1/wasm",
	} {
		if p, err := Parse(text); err != nil || p.String() != want {
			t.Errorf("Parse(%q) = %v, %v", text, p, err)
		}
	}
	for _, text := range []string{"", "arm64", "linux", "linux/amd46", "lnux/amd64", "linux/*"} {
		if p, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v", text, p)
		}
	}
}

func TestARuntimeDoesNotComeBackFromAMissingEntry(t *testing.T) {
	inner := Image{Entries: []Entry{{Platform: parse("linux/amd64"), Digest: "gone"}, {Platform: parse("linux/386"), Digest: "there"}}}
	whole := Image{Entries: []Entry{{Platform: parse("linux/amd64"), Nested: &inner}, {Platform: parse("linux/arm64"), Digest: "there"}}}
	broken, amd := whole.WithMissing(func(digest string) bool { return digest == "gone" }), node("linux/amd64", oldContainerd)
	if broken.RunsOn(amd) || broken.MountsOn(amd) || !broken.RunsOn(node("linux/arm64", oldContainerd)) || fmt.Sprint(broken.Missing()) != "[linux/amd64]" {
		t.Error("exactly the nodes that pick the missing entry must be refused")
	}
	if !whole.RunsOn(amd) {
		t.Error("the original was changed")
	}
}

func TestWhatAContainerStarts(t *testing.T) {
	for _, tc := range []struct {
		entrypoint, cmd, command, args string
		want                           Program
	}{
		{entrypoint: "/app.wasm", want: Module},
		{cmd: "app.wat#greet x", want: Module},
		{entrypoint: "/spin.toml", want: Module},
		{entrypoint: "/bin/app", command: "/", want: Module},
		{cmd: "/bin/sh", args: "/app.wasm", want: Module},
		{entrypoint: "/app.wasm", args: "serve", want: Module},
		{entrypoint: "/app.wasm", command: "/bin/sh", want: Native},
		{entrypoint: "wasmtime", cmd: "/app.wasm", want: Native},
		{entrypoint: "wasmtime /app.wasm", want: Native},
		{cmd: "/app.wasm", args: "/bin/sh", want: Native},
		{entrypoint: "/app.wasm/run", want: Native},
		{want: NoProgram},
	} {
		of := func(line string) Program { return ProgramOf(strings.Split(line, " ")) }
		if got := (Image{Entrypoint: of(tc.entrypoint), Cmd: of(tc.cmd)}).Starts(of(tc.command), of(tc.args)); got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestAnEntryThatStatesNoPlatform(t *testing.T) {
	alone := func(config string) Image { return Image{Entries: []Entry{{Platform: parse(config), Unstated: true}}} }
	beside := index("linux/s390x")
	beside.Fallback = &alone("linux/amd64").Entries[0]
	for name, tc := range map[string]struct {
		image   Image
		runtime string
		want    bool
	}{
		"386 on the newest containerd": {alone("linux/386"), newContainerd, true},
		"386 on CRI-O":                 {alone("linux/386"), onCRIO, true},
		"arm64 on containerd":          {alone("linux/arm64"), newContainerd, false},
		"arm64 on CRI-O":               {alone("linux/arm64"), onCRIO, false},
		"beside others, containerd":    {beside, oldContainerd, false},
		"beside others, CRI-O":         {beside, onCRIO, true},
	} {
		if got := tc.image.RunsOn(node("linux/amd64", tc.runtime)); got != tc.want || tc.image.IsEmpty() {
			t.Errorf("%s: RunsOn = %t", name, got)
		}
	}
}

func TestListingPlatforms(t *testing.T) {
	nested, nothing := index("linux/arm64", "linux/386"), index()
	for _, tc := range []struct {
		image           Image
		text, plausible string
	}{
		{Image{Entries: []Entry{{Nested: &nothing}}}, "no platform", "[]"},
		{Of(), "*/*", "[]"},
		{index("wasi/wasm", "linux/amd64/v3"), "wasi/wasm and linux/amd64/v3", "[linux/amd64/v3]"},
		{Image{Entries: []Entry{{Platform: parse("linux/arm64")}, {Nested: &nested}}}, "linux/arm64 and linux/386", "[linux/arm64 linux/386 linux/amd64]"},
		{index("/a", "/b", "/c", "/d", "/e", "/f", "/g", "/h", "/i", "/j"), "*/a, */b, */c, */d, */e, */f, */g, */h and 2 more", "[]"},
	} {
		if nodes := fmt.Sprint(tc.image.PlausibleNodes()); tc.image.String() != tc.text || nodes != tc.plausible || tc.image.IsEmpty() != (tc.text == "no platform") {
			t.Errorf("%s is plausible on %s, want %s on %s", tc.image, nodes, tc.text, tc.plausible)
		}
	}
}
