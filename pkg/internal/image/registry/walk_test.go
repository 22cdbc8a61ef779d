package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// The answers were measured through CRI, on a linux/amd64 node with a v3 CPU.
func TestVerdictsMatchContainerd(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	r := newRig(t, trusting(registry))
	for i, tc := range []struct {
		content          images.Content
		onOlder, onNewer bool
	}{
		{images.Index("linux/amd64"), true, true},
		{images.Index(images.Attestation, "linux/amd64"), true, true},
		{images.Index("wasi/wasm", "linux/amd64"), true, true},
		{images.Index("linux/arm64"), false, false},
		{images.Index("linux/amd64/v3"), false, false},
		{images.Index("wasi/wasm"), false, false},
		{images.Index(), false, false},
		{images.Index("linux/386"), true, false},
		{images.IndexOf(images.Single("linux/arm64").As("linux/amd64")), true, true},
		{images.IndexOf(images.Single("linux/amd64")), true, true},
		{images.IndexOf(images.Single("linux/arm64")), false, false},
		{images.IndexOf(images.Single("linux/386")), true, true},
		{images.IndexOf(images.Single("linux/amd64"), images.Single("").As(images.Attestation)), false, false},
		{images.IndexOf(images.Single("linux/amd64").As("/")), false, false},
		{images.Single("linux/amd64"), true, true},
		{images.Single("linux/386"), true, true},
		{images.Single("linux/amd64/v3"), true, true},
		{images.Single(""), true, true},
		{images.Single("linux/arm64"), false, false},
	} {
		for _, tc.content.Docker = range []bool{false, true} {
			name, _ := registry.Push(fmt.Sprintf("case-%d:%t", i, tc.content.Docker), tc.content)
			answer := r.Lookup(t.Context(), Request{Image: name})
			for version, want := range map[string]bool{"1.6.20": tc.onOlder, "2.4.2": tc.onNewer} {
				node := &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64", ContainerRuntimeVersion: "containerd://" + version}}}
				node.Labels = map[string]string{"feature.node.kubernetes.io/cpu-cpuid.X86_64_V3": "true"}
				if got := answer.Image.RunsOn(platform.NodeOf(node)); got != want || answer.Failure != "" {
					t.Errorf("%+v on containerd %s: runs is %t, failure %q", tc.content, version, got, string(answer.Failure))
				}
			}
		}
	}
}

// These answers follow from the sources of containerd and of CRI-O's image library.
func TestOddEntries(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	r := newRig(t, trusting(registry))
	amd, arm := images.Single(amd64), images.Single(arm64)
	for name, tc := range map[string]struct {
		content              images.Content
		onContainerd, onCRIO bool
	}{
		"attested":        {images.IndexOf(amd, amd.As(images.Attestation)), false, true},
		"beside-another":  {images.IndexOf(arm.As(arm64), amd), false, true},
		"in-a-list":       {images.Content{IsIndex: true, Docker: true, Children: []images.Content{arm.As(arm64), amd}}, false, false},
		"wrong-fallback":  {images.IndexOf(arm, amd.As(images.Attestation)), false, false},
		"broken-fallback": {images.IndexOf(amd.As(amd64), images.IndexOf(images.IndexOf(images.IndexOf()))), true, true},
		"empty-config":    {images.IndexOf(images.Single("")), false, true},
		"only-an-os":      {images.IndexOf(amd.As("linux/")), false, false},
		"wrapped-386":     {images.IndexOf(images.Index("linux/386")), false, false},
	} {
		image, _ := registry.Push(name+":1", tc.content)
		answer := r.Lookup(t.Context(), Request{Image: image})
		for runtime, want := range map[string]bool{"containerd://2.4.2": tc.onContainerd, "cri-o://1.34.0": tc.onCRIO} {
			node := &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64", ContainerRuntimeVersion: runtime}}}
			if got := answer.Image.RunsOn(platform.NodeOf(node)); got != want || answer.Failure != "" {
				t.Errorf("%s on %s: runs is %t, failure %q", name, runtime, got, string(answer.Failure))
			}
		}
	}
}

func TestWalk(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	r := newRig(t, trusting(registry))
	amd, arm := images.Single("linux/amd64"), images.Single("linux/arm64")
	nested := images.Index("linux/amd64").As("linux/amd64")
	wide := images.Index(slices.Repeat([]string{"linux/amd64"}, maxIndexEntries/2)...).As("linux/amd64")
	for name, tc := range map[string]struct {
		content images.Content
		want    string
	}{
		"attestation":           {images.Index("linux/amd64", images.Attestation), "linux/amd64"},
		"first-without":         {images.IndexOf(arm, amd), "linux/arm64"},
		"without-beside-with":   {images.IndexOf(arm, amd.As("linux/amd64")), "linux/amd64"},
		"without-and-attested":  {images.IndexOf(amd.As(images.Attestation), arm), "no platform"},
		"wrapped":               {images.IndexOf(images.Index("linux/amd64", "linux/arm64")), "linux/amd64 and linux/arm64"},
		"nested":                {images.IndexOf(nested, images.Index("linux/arm64").As("linux/arm64")), "linux/amd64 and linux/arm64"},
		"wasm-artifact":         {images.Content{ConfigType: "application/vnd.wasm.config.v0+json"}, "wasip1/wasm"},
		"wasm32":                {images.Single("wasi/wasm32"), "wasi/wasm"},
		"other-artifact":        {images.Content{ConfigType: "application/vnd.oci.empty.v1+json"}, "*/*"},
		"windows":               {images.Index("windows/amd64:10.0.20348.2700"), "windows(10.0.20348)/amd64"},
		"too-deep":              {images.IndexOf(images.IndexOf(images.IndexOf(images.Index("linux/amd64")))), "OverLimit"},
		"too-many-entries":      {images.Index(slices.Repeat([]string{"linux/amd64"}, maxIndexEntries+1)...), "OverLimit"},
		"too-many-in-all":       {images.IndexOf(wide, wide), "OverLimit"},
		"too-many-nested-reads": {images.IndexOf(slices.Repeat([]images.Content{nested}, maxFetches)...), "OverLimit"},
	} {
		image, _ := registry.Push(name+":1", tc.content)
		r.expect(Request{Image: image}, tc.want)
	}
}

// echo serves the same few documents whatever is asked, with the right digests where it can.
type echo struct {
	documents [][]byte
	reads     int
}

func (e *echo) manifest(_ context.Context, identifier string) ([]byte, error) {
	e.reads++
	i := slices.IndexFunc(e.documents, func(d []byte) bool { return digest.FromBytes(d).String() == identifier })
	return e.documents[max(i, 0)], nil
}

func (e *echo) blob(ctx context.Context, sum string) ([]byte, error) { return e.manifest(ctx, sum) }

func FuzzWalk(f *testing.F) {
	f.Add(`{"manifests":[{"digest":"CHILD"}]}`, `{"config":{"digest":"CHILD"}}`, `{"os":"linux","architecture":"arm"}`)
	f.Add(`{"manifests":[{"digest":"CHILD","mediaType":"application/vnd.oci.image.index.v1+json","platform":{"os":"windows","architecture":"amd64","os.version":"10.0.1"}}]}`,
		`{"manifests":[{"platform":{"os":"\u001b","architecture":"amd64"}}]}`, ``)
	f.Add(`{"config":{"digest":"../../other"}}`, `null`, `[]`)
	f.Fuzz(func(t *testing.T, top, middle, leaf string) {
		middle = strings.ReplaceAll(middle, "CHILD", digest.FromString(leaf).String())
		top = strings.ReplaceAll(top, "CHILD", digest.FromString(middle).String())
		source := &echo{documents: [][]byte{[]byte(top), []byte(middle), []byte(leaf)}}
		_, image, err := describe(t.Context(), source, "tag")
		if source.reads > maxFetches {
			t.Fatalf("%d reads", source.reads)
		}
		if err != nil && classify(err).Error() != err.Error() {
			t.Fatalf("the error is not one of the fixed ones: %v", err)
		}
		if text := image.String(); len(text) > 1200 || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("unfit for a message: %q", text)
		}
		for _, node := range image.PlausibleNodes() {
			if image.RunsOn(node) && !image.MountsOn(node) {
				t.Fatalf("it runs on %s without being pulled", node)
			}
		}
	})
}
