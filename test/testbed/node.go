package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeOptions describes a real node.
type NodeOptions struct {
	// Name is the node's, and IP an address of this host that is not loopback.
	Name, IP string
	// PauseImage is the image of pods' sandboxes.
	PauseImage string
}

// The handler crun is runc under another name. Version 2 of the file is the one that every containerd reads.
const containerdConfig = `version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
cni.conf_dir = %q
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.crun.runtime_type = "io.containerd.runc.v2"
`

// A node with no network is not Ready. Pods use the host's, so this one is never set up.
const cniConfig = `{"cniVersion": "1.0.0", "name": "unused", "plugins": [{"type": "loopback"}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The API server asks it for logs. Only this network namespace has the address.
address: %s
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
featureGates: {ImageVolume: true}
# It changes nothing of the machine's.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
resolvConf: ""
failSwapOn: false
failCgroupV1: false
evictionHard: {memory.available: 1Mi}
# It pulls many images at once, and soon reports them all.
registryPullQPS: 0
nodeStatusMaxImages: -1
nodeStatusUpdateFrequency: 2s
`

// StartNode joins the containerd and the kubelet in PATH to a cluster with no simulated kubelets, and waits until
// the node is Ready. They keep their state in /run, /var/lib and /var/log, which the caller must have made private.
func (c *Cluster) StartNode(ctx context.Context, opts NodeOptions) (containerd, kubelet *Process, err error) {
	errs := []error{os.Mkdir(c.Path("cni"), 0o700)}
	for name, content := range map[string]string{
		"containerd.toml":     fmt.Sprintf(containerdConfig, opts.PauseImage, c.Path("cni")),
		"cni/unused.conflist": cniConfig,
		"kubelet.yaml":        fmt.Sprintf(kubeletConfig, opts.IP),
	} {
		errs = append(errs, os.WriteFile(c.Path(name), []byte(content), 0o600))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	if containerd, err = c.Spawn("containerd", "containerd", "--config="+c.Path("containerd.toml")); err != nil {
		return nil, nil, err
	}
	if err := containerd.Await(ctx, func(context.Context) error {
		_, err := os.Stat("/run/containerd/containerd.sock")
		return err
	}); err != nil {
		return nil, nil, err
	}
	kubelet, err = c.Spawn("kubelet", "kubelet", "--config="+c.Path("kubelet.yaml"), "--kubeconfig="+c.Kubeconfig, "--hostname-override="+opts.Name, "--node-ip="+opts.IP)
	if err != nil {
		return nil, nil, err
	}
	return containerd, kubelet, kubelet.Await(ctx, func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, opts.Name, metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status == v1.ConditionTrue }) {
			err = fmt.Errorf("the node is not Ready: %v", node.Status.Conditions)
		}
		return err
	})
}
