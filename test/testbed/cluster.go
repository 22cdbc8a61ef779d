// Package testbed runs a real Kubernetes control plane on loopback, for the sandbox, the tests and the
// benchmark. It starts Berth as a process, and imports none of its logic.
package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

const (
	loopback = "127.0.0.1"
	// SampleHost is the registry that the examples name. Berth reaches it through a mirror, and never resolves it.
	SampleHost = "registry.berth.test"
)

// Options says how to start a cluster.
type Options struct {
	// Sandbox and Berth are the paths of the two programs.
	Sandbox, Berth string
	// APIServer and StockScheduler are the paths of programs to use in place of those in Sandbox.
	APIServer, StockScheduler string
	// ControlPlaneOnly leaves out the controllers and the kubelets.
	ControlPlaneOnly bool
	// Audit records the requests of ServiceAccounts and of users, except administrators.
	Audit bool
	// APIServerArgs are added to the API server's arguments.
	APIServerArgs []string
	// ControlPlaneEnv is added to the environment of the API server and etcd.
	ControlPlaneEnv []string
	// Dir is the folder to create for the cluster's files. The default is a temporary one.
	Dir string
	// Registry is one from StartRegistry that several clusters share. The caller closes it.
	Registry *images.Registry
}

// Cluster is a running control plane, with no nodes and no scheduler at first.
type Cluster struct {
	// Dir holds all of the cluster's files, and Kubeconfig is an administrator's.
	Dir, Kubeconfig string
	Config          *rest.Config
	Client          kubernetes.Interface
	// Objects is a client for every kind, SchedulePolicy included.
	Objects client.Client
	// Registry holds the sample images.
	Registry *images.Registry
	Kubelets *kubelet.Kubelets
	// Etcd is the URL of the cluster's storage.
	Etcd string

	options       Options
	cancel        context.CancelFunc
	apiServer     *Process
	apiServerArgs []string
	// users signs the certificates of KubeconfigForUser.
	users *authority
	// emulation is the flag that makes a component follow the API server, which may be older.
	emulation string
	// serving is a client for the HTTPS ports of the programs, whose certificates are self-signed.
	serving *http.Client

	mu          sync.Mutex
	processes   []*Process
	deployments map[string]deployment
}

// Start starts a cluster. The context bounds only the start; Stop ends the cluster.
func Start(ctx context.Context, opts Options) (_ *Cluster, err error) {
	c := &Cluster{Dir: opts.Dir, options: opts, Registry: opts.Registry, deployments: map[string]deployment{}}
	if c.Dir == "" {
		c.Dir, err = os.MkdirTemp("", "berth-sandbox-")
	} else {
		err = os.Mkdir(c.Dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if c.Registry == nil {
		c.Registry = StartRegistry()
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.cancel = cancel
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	if err := c.startStorageAndAPI(ctx); err != nil || opts.ControlPlaneOnly {
		return c, err
	}
	if _, err := c.StartControllers(); err != nil {
		return nil, err
	}
	if c.Kubelets, err = kubelet.Start(life, c.Client); err != nil {
		return nil, err
	}
	c.Kubelets.PullFrom(SampleHost, c.Registry)
	return c, nil
}

// StartRegistry starts a registry that holds the sample images. Berth has no password for the private ones.
func StartRegistry() *images.Registry {
	registry := images.Start(images.Basic, false)
	for name, content := range images.Samples {
		registry.Push(name, content)
	}
	return registry
}

// Stop ends every process and removes every file. Nothing is worth saving, so nothing is given time to.
func (c *Cluster) Stop() {
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
	if c.options.Registry == nil {
		c.Registry.Close()
	}
	_ = os.RemoveAll(c.Dir) // There is nobody left to tell.
}

// Failed returns an error if one of the programs has ended.
func (c *Cluster) Failed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.processes {
		if p.Exited() && !p.MayEnd {
			return p.Failed()
		}
	}
	return nil
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: Metadata, userGroups: ["system:authenticated"]}`

func (c *Cluster) startStorageAndAPI(ctx context.Context) error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	certPEM, keyPEM, certErr := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	token := rand.Text()
	errs := []error{certErr, keyErr, c.writeAuthorities()}
	for name, content := range map[string][]byte{
		"tls.crt": certPEM, "tls.key": keyPEM, "signing.key": signingKey, "audit.yaml": []byte(auditPolicy),
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"),
	} {
		errs = append(errs, os.WriteFile(c.Path(name), content, 0o600))
	}
	if err := errors.Join(append(errs, c.connect("https://"+loopback+":"+ports[0], certPEM, token))...); err != nil {
		return err
	}

	etcd, peer := "http://"+loopback+":"+ports[1], "http://"+loopback+":"+ports[2]
	c.Etcd = etcd
	if _, err := c.spawnWith(c.options.ControlPlaneEnv, "etcd", c.options.Sandbox, "etcd", "--data-dir="+c.Path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}
	c.apiServerArgs = []string{
		"--etcd-servers=" + etcd, "--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + ports[0],
		"--tls-cert-file=" + c.Path("tls.crt"), "--tls-private-key-file=" + c.Path("tls.key"), "--client-ca-file=" + c.Path("users-ca.crt"),
		"--requestheader-client-ca-file=" + c.Path("front-proxy-ca.crt"), "--requestheader-allowed-names=" + frontProxy,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + c.Path("front-proxy.crt"), "--proxy-client-key-file=" + c.Path("front-proxy.key"),
		"--token-auth-file=" + c.Path("tokens.csv"), "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.Path("signing.key"), "--service-account-signing-key-file=" + c.Path("signing.key"),
		// The API server dials the addresses of webhooks' Services, so those must not lead off this machine.
		"--service-cluster-ip-range=127.0.1.0/24",
		// Loopback is no valid endpoint.
		"--endpoint-reconciler-type=none",
		// No node controller would ever take the not-ready taint off again.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	c.apiServerArgs = append(c.apiServerArgs, c.options.APIServerArgs...)
	if c.options.Audit {
		c.apiServerArgs = append(c.apiServerArgs, "--audit-policy-file="+c.Path("audit.yaml"), "--audit-log-path="+c.Path(auditLog), "--audit-log-maxsize=0")
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.emulation = "--emulated-version=1." + strings.TrimSuffix(cmp.Or(version.EmulationMinor, version.Minor), "+")
	return nil
}

func (c *Cluster) connect(host string, ca []byte, token string) (err error) {
	c.Config = &rest.Config{
		Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	if c.Kubeconfig, err = c.writeKubeconfig("kubeconfig", &clientcmdapi.AuthInfo{Token: token}); err != nil {
		return err
	}
	if c.Objects, err = client.New(c.Config, client.Options{Scheme: Scheme}); err != nil {
		return err
	}
	if c.serving, err = rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}, Timeout: time.Minute}); err != nil {
		return err
	}
	protobuf := *c.Config
	protobuf.ContentType = runtime.ContentTypeProtobuf
	c.Client, err = kubernetes.NewForConfig(&protobuf)
	return err
}

func (c *Cluster) writeKubeconfig(name string, user *clientcmdapi.AuthInfo) (string, error) {
	const sandbox = "berth-sandbox"
	return c.Path(name), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{sandbox: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{sandbox: user},
		Contexts:       map[string]*clientcmdapi.Context{sandbox: {Cluster: sandbox, AuthInfo: sandbox}},
		CurrentContext: sandbox,
	}, c.Path(name))
}

// program returns how to run a component: as its own program if there is one, or else from the sandbox's.
func (c *Cluster) program(name, own string, args []string) (string, []string) {
	if own != "" {
		return own, args
	}
	return c.options.Sandbox, append([]string{name}, args...)
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	program, args := c.program("kube-apiserver", c.options.APIServer, c.apiServerArgs)
	if c.apiServer, err = c.spawnWith(c.options.ControlPlaneEnv, "kube-apiserver", program, args...); err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func(ctx context.Context) error {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server, and waits for a new one.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// StartControllers starts the named controllers, or else those for workloads, disruption and quota.
func (c *Cluster) StartControllers(names ...string) (*Process, error) {
	const usual = "deployment,replicaset,statefulset,daemonset,job,cronjob,disruption," +
		"namespace,garbagecollector,serviceaccount,resourcequota,clusterrole-aggregation,taint-eviction-controller"
	return c.Spawn("kube-controller-manager", c.options.Sandbox, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig,
		c.emulation, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
		"--controllers="+cmp.Or(strings.Join(names, ","), usual))
}

// StartStockScheduler starts upstream's kube-scheduler, with more arguments if there are any, and waits for it.
func (c *Cluster) StartStockScheduler(ctx context.Context, args ...string) (*Process, error) {
	program, args := c.program("kube-scheduler", c.options.StockScheduler, append([]string{"--kubeconfig=" + c.Kubeconfig, c.emulation, "--leader-elect=false"}, args...))
	return c.startScheduler(ctx, "kube-scheduler", program, c.Kubeconfig, args)
}

func (c *Cluster) startScheduler(ctx context.Context, name, program, kubeconfig string, args []string) (*Process, error) {
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	p, err := c.Spawn(name, program, append(args, "--bind-address="+loopback, "--secure-port="+ports[0],
		"--tls-cert-file="+c.Path("tls.crt"), "--tls-private-key-file="+c.Path("tls.key"),
		"--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig)...)
	if err != nil {
		return nil, err
	}
	p.Address = loopback + ":" + ports[0]
	return p, c.awaitReady(ctx, p)
}

func (c *Cluster) awaitReady(ctx context.Context, p *Process) error {
	return p.Await(ctx, func(ctx context.Context) error {
		_, err := c.Get(ctx, p, "/readyz")
		return err
	})
}

// Get reads a path from a program's port, as an administrator.
func (c *Cluster) Get(ctx context.Context, p *Process, path string) ([]byte, error) {
	scheme := "https://"
	if p.PlainHTTP {
		scheme = "http://"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+p.Address+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	resp, err := c.serving.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.200s", path, resp.Status, body)
	}
	return body, err
}
