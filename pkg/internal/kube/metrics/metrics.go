// Package metrics declares every metric that Berth adds to upstream's. docs/metrics.md describes them.
package metrics

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const namespace = "berth"

var all []metrics.Registerable

func declare[M metrics.Registerable](metric M) M {
	all = append(all, metric)
	return metric
}

// Register makes the metrics count, and puts them on /metrics. It may be called more than once.
var Register = sync.OnceFunc(func() {
	legacyregistry.MustRegister(all...)
	legacyregistry.CustomMustRegister(allPolled...)
})

// Leader is set with leader election off too, unlike upstream's leader_election_master_status.
var Leader = declare(metrics.NewGauge(&metrics.GaugeOpts{
	Namespace: namespace, Name: "leader",
	Help: "1 on the replica that does the work.",
}))

// Image look-ups.
var (
	Lookups = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "image_lookups_total",
		Help: "Look-ups that went past the cache, by outcome.",
	}, []string{"outcome"}))
	LookupDuration = declare(metrics.NewHistogram(&metrics.HistogramOpts{
		Namespace: namespace, Name: "image_lookup_duration_seconds",
		Help:    "Time that a look-up spent on registries and mirrors.",
		Buckets: metrics.ExponentialBuckets(0.005, 2, 13),
	}))
	CacheRequests = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "image_cache_requests_total",
		Help: "Questions to the image cache, by result: hit, miss or stale.",
	}, []string{"result"}))
	WaitingPods = declare(metrics.NewGauge(&metrics.GaugeOpts{
		Namespace: namespace, Name: "image_waiting_pods",
		Help: "Pods that are waiting for their first image look-up.",
	}))
	UncheckedPods = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "image_unchecked_pods_total",
		Help: "Pods placed although an image's platforms were unknown, by the outcome of its look-up.",
	}, []string{"outcome"}))
	HealedPods = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "image_deleted_pods_total",
		Help: "Pods deleted because their node's platform cannot run an image, by how the node showed that.",
	}, []string{"reason"}))
)

// Splits. The label policy is empty for splits that come from annotations.
var (
	Skew = declare(metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: namespace, Name: "split_skew_pods",
		Help: "Pods that domains lack against their targets, summed over a policy's groups.",
	}, []string{"policy"}))
	Groups    = declarePolled("split_groups", "Groups, by the reason in their status.", "policy", "reason")
	OffTarget = declarePolled("split_off_target_seconds", "The longest that a group which now has this reason has been off target.", "policy", "reason")
	Spills    = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "split_spills_total",
		Help: "Pods placed beyond their domain's share because another domain had no room.",
	}, []string{"policy"}))
	Moves = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "split_moves_total",
		Help: "Pods evicted to restore a split.",
	}, []string{"policy"}))
	MovesUndone = declare(metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: namespace, Name: "split_moves_undone_total",
		Help: "Moves that were undone, by outcome: failed, or cut short.",
	}, []string{"policy", "outcome"}))
	Passes = declare(metrics.NewHistogram(&metrics.HistogramOpts{
		Namespace: namespace, Name: "rebalance_pass_duration_seconds",
		Help:    "Time that one group's decision took, its dry runs included.",
		Buckets: metrics.ExponentialBuckets(0.001, 4, 8),
	}))
)

// Paused is 1 while "berth pause" holds all moves back.
var Paused = declare(metrics.NewGauge(&metrics.GaugeOpts{
	Namespace: namespace, Name: "paused",
	Help: "1 while berth pause holds all moves back.",
}))

// SetPaused sets it.
func SetPaused(paused bool) {
	Paused.Set(map[bool]float64{true: 1}[paused])
}

// Node autoscalers.
var (
	GatedPods = declare(metrics.NewGauge(&metrics.GaugeOpts{
		Namespace: namespace, Name: "gated_pods",
		Help: "Pods that wait behind Berth's scheduling gate.",
	}))
	GatedWait    = declarePolled("gated_wait_seconds", "The longest that a pod which is behind Berth's scheduling gate has waited.")
	Placeholders = declare(metrics.NewGauge(&metrics.GaugeOpts{
		Namespace: namespace, Name: "placeholder_pods",
		Help: "Pods that ask an autoscaler for the room that a split lacks.",
	}))
	autoscalers = declare(metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: namespace, Name: "autoscaler_found",
		Help: "1 for each node autoscaler that the scheduler has found in the cluster.",
	}, []string{"name"}))
)

// ShowAutoscalers says which were found.
func ShowAutoscalers(karpenter, clusterAutoscaler bool) {
	value := map[bool]float64{true: 1}
	autoscalers.WithLabelValues("karpenter").Set(value[karpenter])
	autoscalers.WithLabelValues("cluster-autoscaler").Set(value[clusterAutoscaler])
}

// The outcomes of a move that is undone.
const (
	MoveFailed   = "failed"
	MoveCutShort = "cut_short"
)

// ForgetPolicy drops the series of a policy that was deleted.
func ForgetPolicy(name string) {
	Skew.DeleteLabelValues(name)
	Spills.DeleteLabelValues(name)
	Moves.DeleteLabelValues(name)
	MovesUndone.DeleteLabelValues(name, MoveFailed)
	MovesUndone.DeleteLabelValues(name, MoveCutShort)
}

// Admissions counts the webhook's answers.
var Admissions = declare(metrics.NewCounterVec(&metrics.CounterOpts{
	Namespace: namespace, Name: "webhook_requests_total",
	Help: "Admission requests, by route and result: changed, unchanged or refused.",
}, []string{"route", "result"}))
