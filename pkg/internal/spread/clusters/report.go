package clusters

import (
	"encoding/json"
	"slices"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
)

// Report is what the hub last decided of one object. Its binding carries it as the annotation berth.dev/split-status,
// so the fields must keep their meaning.
type Report struct {
	// GroupStatus has the object's name, or that of its pool, such as Pods/team=a. It counts this object alone.
	v1alpha1.GroupStatus `json:",inline"`
	// Policy is empty for a split by annotation.
	Policy      string `json:"policy,omitempty"`
	Generation  int64  `json:"policyGeneration,omitempty"`
	TopologyKey string `json:"topologyKey"`
	// Missing holds the listed values that no selected member has.
	Missing []string `json:"missing,omitempty"`
}

// ReportOn returns the report that a binding carries, if it has one.
func ReportOn(binding *karmada.ResourceBinding) (Report, bool) {
	var report Report
	if json.Unmarshal([]byte(binding.Annotations[apis.AnnotationSplitStatus]), &report) != nil || !report.plausible() {
		return Report{}, false
	}
	return report, true
}

// plausible reports whether the hub can have written the numbers.
func (r Report) plausible() bool {
	numbers := []int32{r.Outside, r.Pending}
	for _, d := range r.Domains {
		numbers = append(numbers, d.Actual, d.Target)
	}
	for _, c := range r.Clusters {
		numbers = append(numbers, c.Actual, c.Target)
	}
	actual, target := r.Counts()
	return len(r.Cells) == 0 && slices.Min(numbers) >= 0 && slices.Max(numbers) <= 2*MaxReplicas && actual.Plausible() && target.Plausible()
}

// Counts returns what each member has been given, and what it should have.
func (r Report) Counts() (actual, target Counts) {
	actual, target = Counts{}, Counts{}
	for _, member := range r.Clusters {
		actual[member.Name], target[member.Name] = int(member.Actual), int(member.Target)
	}
	return actual.Compact(), target.Compact()
}

// Size returns how many replicas the report counts.
func (r Report) Size() int {
	size := r.Outside + r.Pending
	for _, domain := range r.Domains {
		size += domain.Actual
	}
	return int(size)
}

// Skew returns how many replicas the domains lack.
func (r Report) Skew() int {
	var skew int32
	for _, domain := range r.Domains {
		skew += max(domain.Target-domain.Actual, 0)
	}
	return int(skew)
}

// Sum returns the report of a pool from those of its workloads, of which there must be one. Its reason is the first that is not OnTarget.
func Sum(reports []Report) Report {
	sum := reports[0]
	sum.Domains, sum.Clusters, sum.Outside, sum.Pending = nil, nil, 0, 0
	for _, r := range reports {
		if sum.Reason == v1alpha1.ReasonOnTarget {
			sum.Reason, sum.Message = r.Reason, r.Message
		}
		sum.Outside, sum.Pending = sum.Outside+r.Outside, sum.Pending+r.Pending
		for _, d := range r.Domains {
			if i := slices.IndexFunc(sum.Domains, func(other v1alpha1.DomainStatus) bool { return other.Value == d.Value }); i < 0 {
				sum.Domains = append(sum.Domains, d)
			} else {
				sum.Domains[i].Actual += d.Actual
				sum.Domains[i].Target += d.Target
			}
		}
		for _, c := range r.Clusters {
			if i := slices.IndexFunc(sum.Clusters, func(other v1alpha1.ClusterStatus) bool { return other.Name == c.Name }); i < 0 {
				sum.Clusters = append(sum.Clusters, c)
			} else {
				sum.Clusters[i].Actual += c.Actual
				sum.Clusters[i].Target += c.Target
				sum.Clusters[i].Message = max(sum.Clusters[i].Message, c.Message)
			}
		}
	}
	sum.GroupStatus = Bounded(sum.GroupStatus)
	return sum
}
