package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// audit has each run of spaces as one.
func (e *env) audit(args ...string) outcome {
	e.Helper()
	return squeezed(e.cli(append([]string{"audit", "-n", e.ns}, args...)...))
}

func amdAndARM() []*v1.Node {
	return []*v1.Node{testbed.Node("amd", "linux/amd64"), testbed.Node("arm", "linux/arm64")}
}

func TestAuditTellsWhatHasMovedFromWhatCould(t *testing.T) {
	e := setup(t, amdAndARM()...).start()
	e.applyPolicy(policy("web", "amd64=100", byArch))
	e.apply(deployment("web", 3, multi, requesting("200m")), deployment("legacy", 2, amd64Only, requesting("200m")))
	e.expect("web", host, "amd:3")
	e.expect("legacy", host, "amd:2")
	e.expectExit(e.audit("--platform", "linux/arm64"), 0, "60% of requested CPU (0.6 of 1 cores) could move", "40% is blocked")

	e.apply(policy("web", "arm64=100", byArch))
	e.expectVerdict("web", "arm64:3", "OnTarget")
	e.expectExit(e.audit("--platform", "linux/arm64"), 0, "60% of requested CPU (0.6 of 1 cores) is on linux/arm64 already. 0% of requested CPU (0 of 1 cores) could move", "40% is blocked")
	e.expectExit(e.audit("--platform", "linux/arm64", "-o", "json"), 0, `"alreadyMilliCPU": 600, "movableMilliCPU": 0, "blockedMilliCPU": 400`)
}

func TestAuditJudgesANodeThatHoldsTheImageByItself(t *testing.T) {
	e := setup(t, append(amdAndARM(), testbed.Node("holder", "linux/arm64"), testbed.Node("other", "linux/arm64"))...)
	e.apply(cronJob("report", amd64Only, stock))
	e.expectExit(e.audit(), 0, "CronJob/report 0 yes no could land on linux/arm64")
	e.expectExit(e.kubectl("", "patch", "node", "holder", "--subresource=status", "--type=merge", "-p", `{"status": {"images": [{"names": ["`+amd64Only+`"]}]}}`), 0)
	e.expectExit(e.audit(), 0, "CronJob/report 0 yes yes could land on linux/arm64")
}

func TestAuditBeforeBerthIsRemoved(t *testing.T) {
	e := setup(t, amdAndARM()...)
	e = e.in(e.namespace(apis.LabelSchedule))
	e.own(e.StartStockScheduler(e.ctx))
	e.berth = e.replica()
	e.startWebhook()
	e.until(func() error {
		return equal(e.admitted(pod("probe", multi, stock)).SchedulerName, apis.SchedulerName)
	})
	legacy := deployment("legacy", 2, amd64Only, stock)
	e.apply(legacy, deployment("named", 1, amd64Only), deployment("anywhere", 1, multi, stock), deployment("selected", 1, amd64Only, stock, spec("nodeSelector: {kubernetes.io/arch: amd64}")))
	e.expect("legacy", host, "amd:2")
	e.expect("named", host, "amd:1")
	e.expect("selected", host, "amd:1")
	e.expectExit(e.audit(), 0, "Deployment/legacy 2 yes no ok", "Without Berth, 2 workloads could be misplaced",
		"Deployment/legacy could then land on linux/arm64", "Deployment/named could then land on linux/arm64")

	e.expectExit(e.kubectl("", "label", "namespace", e.ns, apis.LabelSchedule+"-"), 0)
	e.expectExit(e.audit(), 0, "Deployment/legacy 2 yes no could land on linux/arm64", "Deployment/selected 1 yes no ok", "Without Berth, 1 workload could be misplaced")

	// It is right: the default scheduler does misplace a pod.
	e.until(func() error {
		return equal(e.admitted(pod("probe", multi, stock)).SchedulerName, v1.DefaultSchedulerName)
	})
	e.scale(legacy, 4)
	e.until(func() error { return contains(format(e.placement("legacy", host)), "Failing") })
}
