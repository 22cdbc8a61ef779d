package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// The chart creates objects of these names.
const (
	secretName        = "berth-webhook-tls"
	serviceName       = "berth-webhook"
	configurationName = "berth"
)

// certificates is a source of the serving certificate.
type certificates struct {
	get func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// run keeps the certificate current until the context ends.
	run func(context.Context) error
}

// fromFiles serves a key pair, and reloads it when the files change.
func fromFiles(ctx context.Context, opts Options) (*certificates, error) {
	ctrllog.SetLogger(klog.FromContext(ctx).V(1))
	watcher, err := certwatcher.New(opts.CertFile, opts.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate: %w", err)
	}
	watcher.RegisterCallback(metrics.SetServingCertificate)
	return &certificates{get: watcher.GetCertificate, run: watcher.Start}, nil
}

// selfManaged has cert-controller make a CA and a certificate, keep them in a Secret and renew them. Replicas race to
// write the Secret, and all serve whichever write won. Its way to publish the CA would remove every other.
func selfManaged(ctx context.Context, opts Options, client kubernetes.Interface, writer *configurationWriter) (*certificates, error) {
	ctrllog.SetLogger(klog.FromContext(ctx).V(1))
	if _, err := client.CoreV1().Secrets(opts.Namespace).Get(ctx, secretName, metav1.GetOptions{}); err != nil {
		return nil, fmt.Errorf("reading the Secret for the certificate (install the chart, or give --tls-cert-file): %w", err)
	}
	mgr, err := manager.New(opts.REST, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{opts.Namespace: {}}},
	})
	if err != nil {
		return nil, err
	}
	// The rotator counts on a kubelet to mount the Secret, which takes a minute, and waits to see this file.
	// The certificate is served straight from the Secret instead.
	dir, err := os.MkdirTemp("", "berth-webhook-")
	if err != nil {
		return nil, err
	}
	var current atomic.Pointer[tls.Certificate]
	var ca atomic.Pointer[[]byte]
	writer.ownCA = func() []byte { return ptr.Deref(ca.Load(), nil) }
	load := func(_, secret *v1.Secret) {
		// A certificate without the key of its CA is cert-manager's, and is about to be replaced.
		if secret == nil || secret.Name != secretName || len(secret.Data["ca.key"]) == 0 {
			return
		}
		if pair, err := tls.X509KeyPair(secret.Data[v1.TLSCertKey], secret.Data[v1.TLSPrivateKeyKey]); err == nil {
			current.Store(&pair)
			metrics.SetServingCertificate(pair)
			ca.Store(ptr.To(secret.Data["ca.crt"]))
			writer.wake()
		}
	}
	secrets, err := mgr.GetCache().GetInformer(ctx, &v1.Secret{})
	if err != nil {
		return nil, err
	}
	_, err = secrets.AddEventHandler(watch.Everything(load))
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, v1.TLSCertKey), nil, 0o600), rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey: types.NamespacedName{Namespace: opts.Namespace, Name: secretName},
		CertDir:   dir, CAName: "berth-webhook-ca", CAOrganization: "Berth",
		DNSName:            serviceName + "." + opts.Namespace + ".svc",
		ServerCertDuration: 365 * 24 * time.Hour,
		IsReady:            make(chan struct{}),
	}))
	return &certificates{
		get: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if pair := current.Load(); pair != nil {
				return pair, nil
			}
			return nil, errors.New("no certificate yet")
		},
		run: func(ctx context.Context) error { return errors.Join(mgr.Start(ctx), os.RemoveAll(dir)) },
	}, err
}
