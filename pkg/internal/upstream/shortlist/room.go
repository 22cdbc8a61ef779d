package shortlist

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// load is all that a node is ranked by. Loads lie side by side, since to fetch thousands of scattered nodes
// from memory would cost more than the rest of the cycle.
type load struct {
	cpu, memory use
	// balance is the node's before the pod comes.
	balance int32
	// open is false for a vacant row, and for a node that takes no more pods.
	open bool
}

// use is of one resource. What is counted includes a default for the containers that request none.
type use struct{ allocatable, requested, counted float64 }

func loadOf(node fwk.NodeInfo) load {
	if node == nil {
		return load{}
	}
	has, requested, counted := node.GetAllocatable(), node.GetRequested(), node.GetNonZeroRequested()
	l := load{
		cpu:    use{float64(has.GetMilliCPU()), float64(requested.GetMilliCPU()), float64(counted.GetMilliCPU())},
		memory: use{float64(has.GetMemory()), float64(requested.GetMemory()), float64(counted.GetMemory())},
		open:   len(node.GetPods()) < has.GetAllowedPodNumber() && has.GetMilliCPU() > 0 && has.GetMemory() > 0,
	}
	if l.open {
		l.balance = l.balanceWith(0, 0)
	}
	return l
}

// demand is what a pod adds to a load.
type demand struct {
	cpu, memory use
	// all is nil for a pod that requests nothing else.
	all fwk.Resource
}

// defaultRequests is what NodeResourcesFit counts for a container that requests none.
var defaultRequests = v1.ResourceList{
	v1.ResourceCPU:    *resource.NewMilliQuantity(schedutil.DefaultMilliCPURequest, resource.DecimalSI),
	v1.ResourceMemory: *resource.NewQuantity(schedutil.DefaultMemoryRequest, resource.DecimalSI),
}

func demandOf(pod *v1.Pod) *demand {
	opts := resourcehelper.PodResourcesOptions{SkipPodLevelResources: !utilfeature.DefaultFeatureGate.Enabled(features.PodLevelResources)}
	requested := framework.NewResource(resourcehelper.PodRequests(pod, opts))
	opts.NonMissingContainerRequests = defaultRequests
	counted := resourcehelper.PodRequests(pod, opts)
	d := &demand{
		cpu:    use{requested: float64(requested.MilliCPU), counted: float64(counted.Cpu().MilliValue())},
		memory: use{requested: float64(requested.Memory), counted: float64(counted.Memory().Value())},
	}
	if requested.EphemeralStorage > 0 || len(requested.ScalarResources) > 0 {
		d.all = requested
	}
	return d
}

func (l *load) holds(d *demand) bool {
	return l.open && l.cpu.holds(d.cpu.requested) && l.memory.holds(d.memory.requested)
}

func (u *use) holds(request float64) bool {
	return u.requested+request <= u.allocatable || request == 0
}

// holdsRest is for the resources that a load leaves out.
func holdsRest(node fwk.NodeInfo, requests fwk.Resource) bool {
	has, taken := node.GetAllocatable(), node.GetRequested()
	for name, request := range requests.GetScalarResources() {
		if request > max(has.GetScalarResources()[name]-taken.GetScalarResources()[name], 0) {
			return false
		}
	}
	return requests.GetEphemeralStorage() <= max(has.GetEphemeralStorage()-taken.GetEphemeralStorage(), 0)
}

// formula gives a load the weighted sum of its scores by NodeResourcesFit and NodeResourcesBalancedAllocation.
// Those plugins take a microsecond for a node. A test holds the two to the same sums.
type formula struct {
	fitWeight, balanceWeight int32
	strategy                 schedconfig.ScoringStrategyType
	cpuWeight, memoryWeight  float64
	// curve gives RequestedToCapacityRatio's score by the percentage in use.
	curve [101]float64
	// others holds the resources that are scored besides CPU and memory.
	others []v1.ResourceName
}

func (f *formula) setFit(weight int32, strategy *schedconfig.ScoringStrategy) {
	if f.fitWeight, f.strategy = weight, strategy.Type; weight == 0 {
		return
	}
	f.cpuWeight, f.memoryWeight = f.weigh(strategy.Resources)
	if ratio := strategy.RequestedToCapacityRatio; ratio != nil {
		var shape helper.FunctionShape
		for _, point := range ratio.Shape {
			shape = append(shape, helper.FunctionShapePoint{Utilization: int64(point.Utilization), Score: int64(point.Score) * fwk.MaxScore / schedconfig.MaxCustomPriorityScore})
		}
		for used := range f.curve {
			f.curve[used] = float64(helper.BuildBrokenLinearFunction(shape)(int64(used)))
		}
	}
}

func (f *formula) setBalance(weight int32, resources []schedconfig.ResourceSpec) {
	if weight > 0 {
		if cpu, memory := f.weigh(resources); cpu > 0 && memory > 0 { // One resource alone is always in balance.
			f.balanceWeight = weight
		}
	}
}

func (f *formula) weigh(resources []schedconfig.ResourceSpec) (cpu, memory float64) {
	for _, spec := range resources {
		switch name := v1.ResourceName(spec.Name); name {
		case v1.ResourceCPU:
			cpu = float64(spec.Weight)
		case v1.ResourceMemory:
			memory = float64(spec.Weight)
		default:
			f.others = append(f.others, name)
		}
	}
	return cpu, memory
}

// ranks reports whether CPU and memory alone decide a pod's scores. An extended resource counts only for a pod that requests it.
func (f *formula) ranks(d *demand) bool {
	return !slices.ContainsFunc(f.others, func(name v1.ResourceName) bool {
		return name == v1.ResourceEphemeralStorage || (d.all != nil && d.all.GetScalarResources()[name] > 0)
	})
}

func (f *formula) score(l *load, d *demand) int32 {
	balance := 50 + (50+l.balanceWith(d.cpu.requested, d.memory.requested)-l.balance)/2
	return f.balanceWeight*balance + f.fitWeight*f.fit(l.cpu.percentWith(d.cpu.counted), l.memory.percentWith(d.memory.counted))
}

func (u *use) percentWith(counted float64) float64 {
	if u.counted+counted < 0 { // A request has overflowed.
		return 100
	}
	return atMost((u.counted+counted)*100/u.allocatable, 100)
}

func (l *load) balanceWith(cpu, memory float64) int32 {
	gap := atMost((l.cpu.requested+cpu)/l.cpu.allocatable, 1) - atMost((l.memory.requested+memory)/l.memory.allocatable, 1)
	return int32((1 - math.Abs(gap/2)) * 100)
}

// atMost is min, without its care for NaN, which would double the time of a ranking.
func atMost(x, limit float64) float64 {
	if x > limit {
		return limit
	}
	return x
}

// fit takes the percentages in use.
func (f *formula) fit(cpu, memory float64) int32 {
	cpuWeight, memoryWeight, rounding := f.cpuWeight, f.memoryWeight, 0.0
	switch f.strategy {
	case schedconfig.LeastAllocated:
		cpu, memory = 100-math.Ceil(cpu), 100-math.Ceil(memory)
	case schedconfig.MostAllocated:
		cpu, memory = math.Floor(cpu), math.Floor(memory)
	case schedconfig.RequestedToCapacityRatio: // It passes over a resource that scores 0.
		cpu, memory, rounding = f.curve[int(cpu)], f.curve[int(memory)], 0.5
		cpuWeight, memoryWeight = cpuWeight*atMost(cpu, 1), memoryWeight*atMost(memory, 1)
	}
	if cpuWeight+memoryWeight == 0 {
		return 0
	}
	return int32((cpu*cpuWeight+memory*memoryWeight)/(cpuWeight+memoryWeight) + rounding)
}
