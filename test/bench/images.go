package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	catalogSize = 200
	// commonImage is the first of the catalog, so some nodes hold it.
	commonImage = testbed.SampleHost + "/service-0:1"
)

// push stores an image for amd64 and arm64 that shares its digests with no other, and returns its name as pods write it.
func (f *field) push(name string) (string, digest.Digest) {
	index := images.Index("linux/amd64", "linux/arm64")
	for i := range index.Children {
		index.Children[i].Entrypoint = []string{name}
	}
	_, sum := f.Registry.Push(name, index)
	return testbed.SampleHost + "/" + name, sum
}

// pushCatalog stores the images that resident pods run, and returns them as a kubelet lists them.
func (f *field) pushCatalog(random *rand.Rand) []v1.ContainerImage {
	catalog := make([]v1.ContainerImage, catalogSize)
	for i := range catalog {
		name, sum := f.push(fmt.Sprintf("service-%d:1", i))
		catalog[i] = v1.ContainerImage{Names: []string{fmt.Sprint(strings.TrimSuffix(name, ":1"), "@", sum), name}, SizeBytes: (20 + random.Int64N(500)) << 20}
	}
	return catalog
}
