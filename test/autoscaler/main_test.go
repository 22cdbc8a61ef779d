// Package autoscaler tests the built programs under a real Karpenter. Only "make test-autoscaler" runs the tests. They
// mostly wait for Karpenter, and so run at once on one cluster, each with a namespace and a tainted NodePool of its own.
package autoscaler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	root         = "../.."
	capacityType = "karpenter.sh/capacity-type"
	zone         = v1.LabelTopologyZone
)

var (
	cluster                   *testbed.Cluster
	karpenter, berth, webhook *testbed.Process
)

func TestMain(m *testing.M) {
	if os.Getenv("BERTH_TEST_AUTOSCALER") == "" {
		fmt.Println("skipped: make test-autoscaler runs these tests")
		return
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	ctx, cancel := context.WithCancel(context.Background())
	err := start(ctx)
	if err == nil && m.Run() != 0 {
		fmt.Printf("Karpenter's log:\n%s\nBerth's log:\n%s", karpenter.Output(), berth.Output())
	}
	if cancel(); cluster != nil {
		cluster.Stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func start(ctx context.Context) (err error) {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return errors.Join(errors.New("there must be no interface but loopback, since Karpenter listens on all"), err)
	}
	if cluster, err = testbed.Start(ctx, testbed.Options{Sandbox: root + "/bin/berth-sandbox", Berth: root + "/bin/berth"}); err != nil {
		return err
	}
	settings := cluster.Settings()
	settings.Spread.Rebalance.EvictionsPerMinute = 6000
	if err := cluster.Install(ctx); err != nil {
		return err
	}
	if err := cluster.Configure(ctx, settings); err != nil {
		return err
	}
	if berth, err = cluster.StartScheduler(ctx); err != nil {
		return err
	}
	if webhook, err = cluster.StartWebhook(ctx); err != nil {
		return err
	}
	return errors.Join(cluster.RouteTo(ctx, webhook), watchCluster(ctx), startKarpenter(ctx))
}

func startKarpenter(ctx context.Context) error {
	crds, _ := filepath.Glob(root + "/bin/karpenter/*.yaml")
	for _, name := range crds {
		text, err := os.ReadFile(name)
		if err := errors.Join(err, cluster.ApplyYAML(ctx, "", text)); err != nil {
			return err
		}
	}
	ports, portsErr := testbed.FreePorts(2)
	types, typesErr := json.Marshal(instanceTypes())
	err := errors.Join(portsErr, typesErr, os.WriteFile(cluster.Path("types.json"), types, 0o600), testbed.Until(ctx, func(ctx context.Context) error {
		return cluster.ApplyYAML(ctx, "", []byte("{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}"))
	}))
	if err != nil {
		return err
	}
	karpenter, err = cluster.Spawn("karpenter", "env", "KUBECONFIG="+cluster.Kubeconfig, root+"/bin/karpenter/kwok", "--disable-leader-election=true",
		// On a busy machine one Deployment's pods can come more than the default second apart, and would be bought several small nodes.
		"--batch-idle-duration=3s",
		"--instance-types-file-path="+cluster.Path("types.json"), "--metrics-port="+ports[0], "--health-probe-port="+ports[1])
	if err != nil {
		return err
	}
	karpenter.Address, karpenter.PlainHTTP = "127.0.0.1:"+ports[0], true
	return karpenter.Await(ctx, func(ctx context.Context) error {
		if leading, err := cluster.Metric(ctx, berth, "leader_election_master_status"); err != nil || leading == 0 {
			return errors.Join(errors.New("the scheduler does not lead"), err)
		}
		_, err := cluster.Get(ctx, karpenter, "/metrics")
		return errors.Join(err, isNoticed(ctx))
	})
}

// isNoticed fails until the scheduler and the webhook have both found Karpenter, by a NodePool that no pod tolerates.
func isNoticed(ctx context.Context) error {
	const name = "first"
	probe := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name, Annotations: map[string]string{apis.AnnotationSpreadOnto: "a"}},
		Spec:       v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{Name: name, Image: "auto"}}},
	}
	err := errors.Join(client.IgnoreAlreadyExists(cluster.CreateNamespace(ctx, name, nil)), cluster.ApplyYAML(ctx, "", []byte(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: first}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      taints: [{key: first, effect: NoSchedule}]
      requirements: []`)), cluster.Objects.Create(ctx, probe, client.DryRunAll))
	if found, _ := cluster.Metric(ctx, berth, "berth_autoscaler_found"); found == 0 || len(probe.Spec.SchedulingGates) == 0 {
		return errors.Join(errors.New("it has not been found yet"), err)
	}
	return nil
}

type instanceType struct {
	Name             string            `json:"name"`
	Architecture     string            `json:"architecture"`
	OperatingSystems []string          `json:"operatingSystems"`
	Resources        map[string]string `json:"resources"`
	Offerings        []offering        `json:"offerings"`
}

type offering struct {
	Price        float64
	Requirements []v1.NodeSelectorRequirement
}

// instanceTypes returns a small node, which holds 3 of the tests' pods, and a large one, which holds 15.
// Spot is cheaper than on-demand, and arm64 than amd64.
func instanceTypes() []instanceType {
	var types []instanceType
	for cpus, price := range map[string]float64{"2": 2, "8": 6} {
		for arch, byArch := range map[string]float64{"amd64": 1, "arm64": 0.8} {
			t := instanceType{arch + "-" + cpus, arch, []string{"linux"}, map[string]string{"cpu": cpus, "memory": "32Gi", "pods": "110"}, nil}
			for capacity, byCapacity := range map[string]float64{"on-demand": 1, "spot": 0.3} {
				for _, name := range []string{"a", "b", "c"} {
					t.Offerings = append(t.Offerings, offering{price * byArch * byCapacity, []v1.NodeSelectorRequirement{
						{Key: capacityType, Operator: v1.NodeSelectorOpIn, Values: []string{capacity}}, {Key: zone, Operator: v1.NodeSelectorOpIn, Values: []string{name}},
					}})
				}
			}
			types = append(types, t)
		}
	}
	return types
}
