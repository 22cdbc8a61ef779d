package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// contender is a scheduler and its configuration.
type contender string

const (
	stock contender = "stock"
	// tuned is stock without its default spread, which also turns its batching on.
	tuned contender = "tuned"
	berth contender = "Berth"
	// floor is stock with nothing to choose: it binds each pod to the next node that passes its filters, less the two that scan pods.
	// That is what upstream's informers, queue, filters and API calls cost any scheduler that is built on them.
	floor contender = "floor"
)

// contenders are those that are compared in every figure.
var contenders = []contender{stock, tuned, berth}

// qps is high enough that no scheduler waits for its own rate limiter.
const qps = 5000

const stockConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: %d, burst: %[2]d}
%s
`

var stockSettings = map[contender]string{
	stock: "",
	tuned: "profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}]",
	floor: `parallelism: 1
enableContentionProfiling: false
profiles:
- plugins:
    multiPoint: {disabled: [{name: InterPodAffinity}, {name: PodTopologySpread}]}
    preScore: {disabled: [{name: "*"}]}
    score: {disabled: [{name: "*"}]}`,
}

func (c contender) schedulerName() string {
	if c == berth {
		return apis.SchedulerName
	}
	return v1.DefaultSchedulerName
}

// entrant is a contender that is running. Only Berth has a webhook.
type entrant struct {
	contender          contender
	scheduler, webhook *testbed.Process
	memory             *memoryWatch
}

// enter starts a contender. The caller stops it, after an error too.
func (f *field) enter(ctx context.Context, c contender) (e *entrant, err error) {
	e = &entrant{contender: c}
	if c == berth {
		err = f.startBerth(ctx, e)
	} else {
		err = f.startStock(ctx, e)
	}
	if err == nil {
		e.memory, err = watchMemory(e.scheduler)
	}
	return e, err
}

func (f *field) startStock(ctx context.Context, e *entrant) (err error) {
	path := f.Path("stock.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, stockConfig, f.Kubeconfig, qps, stockSettings[e.contender]), 0o600); err != nil {
		return err
	}
	e.scheduler, err = f.StartStockScheduler(ctx, "--config="+path)
	return err
}

func (f *field) startBerth(ctx context.Context, e *entrant) (err error) {
	settings := f.Settings()
	settings.LeaderElection.LeaderElect = ptr.To(false)
	settings.ClientConnection.QPS, settings.ClientConnection.Burst = qps, qps
	settings.Spread.Rebalance.EvictionsPerMinute = 60 * qps
	settings.Trust(f.hanging)
	settings.Images.LookupTimeout.Duration = time.Hour // The hanging pods must wait through the whole race.
	if err := f.Configure(ctx, settings); err != nil {
		return err
	}
	if e.webhook, err = f.StartWebhook(ctx); err != nil {
		return err
	}
	if err := f.RouteTo(ctx, e.webhook); err != nil {
		return err
	}
	if e.scheduler, err = f.StartScheduler(ctx); err != nil {
		return err
	}
	return e.webhook.Await(ctx, func(ctx context.Context) error {
		spec, err := f.admitted(ctx, burstNamespace, apis.SchedulerName)
		if err == nil && len(spec.SchedulingGates) == 0 {
			return errors.New("a split pod is not gated")
		}
		return err
	})
}

// admitted returns what admission makes of a split pod.
func (f *field) admitted(ctx context.Context, namespace, schedulerName string) (v1.PodSpec, error) {
	probe := newWorkload("probe", 1, commonImage, nil).template
	cheap.shape(&probe)
	probe.Name, probe.Spec.SchedulerName = "probe", schedulerName
	pod, err := f.Client.CoreV1().Pods(namespace).Create(ctx, &v1.Pod{ObjectMeta: probe.ObjectMeta, Spec: probe.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return v1.PodSpec{}, err
	}
	return pod.Spec, nil
}

func (e *entrant) stop() {
	if e.memory != nil {
		e.memory.stop()
	}
	for _, process := range []*testbed.Process{e.scheduler, e.webhook} {
		if process != nil {
			process.Kill()
		}
	}
}
