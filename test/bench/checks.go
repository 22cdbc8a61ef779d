package main

import (
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// placed is a pod and its node.
type placed struct {
	pod  *v1.Pod
	node *v1.Node
}

func countBy(pods []placed, label string) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		counts[p.node.Labels[label]]++
	}
	return counts
}

// zoneSkew returns by how many pods the fullest zone exceeds the emptiest.
func zoneSkew(pods []placed) int {
	counts := countBy(pods, v1.LabelTopologyZone)
	for _, zone := range zones {
		counts[zone] += 0
	}
	sorted := slices.Sorted(maps.Values(counts))
	return sorted[len(sorted)-1] - sorted[0]
}

// doubledUp returns how many pods came to a host that had a peer.
func doubledUp(pods []placed) int {
	return len(pods) - len(countBy(pods, v1.LabelHostname))
}

func evenOverZones(pods []placed) error {
	if zoneSkew(pods) > 1 {
		return fmt.Errorf("the zones have %v", countBy(pods, v1.LabelTopologyZone))
	}
	return nil
}

func allAMD64(pods []placed) error {
	if counts := countBy(pods, v1.LabelArchStable); counts["amd64"] != len(pods) {
		return fmt.Errorf("the architectures are %v", counts)
	}
	return nil
}

func oneToAHost(pods []placed) error {
	if n := doubledUp(pods); n > 0 {
		return fmt.Errorf("%d pods share a host with a peer", n)
	}
	return nil
}

func nearTheVolume(pods []placed) error {
	for _, p := range pods {
		if want, got := p.pod.Annotations[volumeZoneAnnotation], p.node.Labels[v1.LabelTopologyZone]; got != want {
			return fmt.Errorf("%s is in %s, and its volume in %s", p.pod.Name, got, want)
		}
	}
	return nil
}

func mostlyOnSpot(pods []placed) error {
	if counts := countBy(pods, capacityLabel); math.Abs(float64(100*counts[apis.CapacitySpot]-spotPercentage*len(pods))) >= 100 {
		return fmt.Errorf("the capacity types are %v", counts)
	}
	return nil
}

func atHomeOnSpot(pods []placed) error {
	for _, p := range pods {
		if p.pod.Annotations[apis.AnnotationHome] == "" {
			return fmt.Errorf("%s has no home", p.pod.Name)
		}
	}
	return mostlyOnSpot(pods)
}
