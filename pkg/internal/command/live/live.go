// Package live reads a copy of a running cluster, as far as the user may.
package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Where an installed Berth keeps its configuration.
const (
	InstallNamespace = "berth-system"
	configMapName    = "berth"
	configMapKey     = "config.yaml"
)

// Reader reads one cluster, and notes what it was not allowed to read. It is safe for concurrent use.
type Reader struct {
	Client   kubernetes.Interface
	policies *spread.Client
	evidence evidence.Client
	moves    custom.Namespaced[*v1alpha1.PodMove, *v1alpha1.PodMoveList]
	karmada  *karmada.Client
	server   *discovery.DiscoveryClient

	mu    sync.Mutex
	notes []string
}

// NewReader returns a reader. It makes no request.
func NewReader(config *rest.Config) (*Reader, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	config.QPS, config.Burst, config.WarningHandler = 100, 200, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	policies, policiesErr := spread.NewClient(config)
	records, recordsErr := evidence.NewClient(config)
	moves, movesErr := custom.NewNamespaced[v1alpha1.PodMove, v1alpha1.PodMoveList](config, "podmoves")
	hub, hubErr := karmada.NewClient(config)
	return &Reader{Client: client, policies: policies, evidence: records, moves: moves, karmada: hub, server: client.DiscoveryClient}, errors.Join(policiesErr, recordsErr, movesErr, hubErr)
}

// withoutNotes returns a reader of the same cluster that has noted nothing yet.
func (r *Reader) withoutNotes() *Reader {
	return &Reader{Client: r.Client, policies: r.policies, evidence: r.evidence, moves: r.moves, karmada: r.karmada, server: r.server}
}

func (r *Reader) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// Notes says what is missing from all that was read so far.
func (r *Reader) Notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(r.notes)))
}

// FollowGates gives this process the server's feature gates, as the scheduler takes them. It comes before Config.
func (r *Reader) FollowGates(ctx context.Context) error {
	notes, err := upstream.FollowServer(ctx, r.server)
	for _, note := range notes {
		r.note("%s", note)
	}
	return err
}

// Config returns the installed Berth's configuration, or the defaults.
func (r *Reader) Config(ctx context.Context) (*configfile.Config, error) {
	own := r.OwnNamespace(ctx)
	name := "configmaps " + own + "/" + configMapName
	stored, err := r.Client.CoreV1().ConfigMaps(own).Get(ctx, configMapName, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		r.note("no permission to get %s, so Berth's default configuration is used (or give --config)", name)
		return configfile.Load("")
	case apierrors.IsNotFound(err):
		return configfile.Load("")
	case err != nil:
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	c, err := configfile.Parse([]byte(stored.Data[configMapKey]))
	if err != nil {
		return nil, fmt.Errorf("%s (or give --config): %w", name, err)
	}
	return c, r.dropLocalFiles(c)
}

// dropLocalFiles removes the settings that name files in the scheduler's container. On this machine they
// would let whoever writes the ConfigMap choose which of the user's files are read and run.
func (r *Reader) dropLocalFiles(c *configfile.Config) error {
	for i := range c.Profiles {
		unknown, ok := configfile.Args(&c.Profiles[i], imageplatform.Name).(*runtime.Unknown)
		if !ok {
			continue
		}
		args, err := config.DecodeImagePlatformArgs(unknown)
		if err != nil {
			return err
		}
		if args.DockerConfigFile != "" || args.CredentialProviders.ConfigFile != "" {
			r.note("your docker login stands in for the scheduler's dockerConfigFile and credentialProviders")
		}
		args.DockerConfigFile, args.CredentialProviders = "", config.CredentialProviders{}
		if unknown.Raw, err = json.Marshal(args); err != nil {
			return err
		}
	}
	return nil
}

// Secret reads a pull secret.
func (r *Reader) Secret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	secret, err := r.Client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		r.note("no permission to get secrets in namespace %s, so its private images may be unknown", namespace)
	}
	return secret, err
}

// Scope says how much of the cluster a question needs.
type Scope struct {
	// Namespace is the one asked about, or empty for all.
	Namespace string
	// Room asks for all that decides whether a pod fits: every namespace's pods, volumes and devices.
	Room bool
}

// Read returns a copy of the cluster. What the user may not list is left out, with a note.
func (r *Reader) Read(ctx context.Context, scope Scope) (*simulate.Cluster, error) {
	var lists []listing
	for _, k := range r.kinds(scope.Room) {
		lists = append(lists, func(ctx context.Context) ([]runtime.Object, error) { return r.list(ctx, k, scope) })
	}
	objects, err := together(ctx, lists)
	if err != nil {
		return nil, err
	}
	return clusterOf(objects), nil
}

type listing func(context.Context) ([]runtime.Object, error)

// together runs the listings side by side, until one fails.
func together(ctx context.Context, lists []listing) ([]runtime.Object, error) {
	listed := make([][]runtime.Object, len(lists))
	group, ctx := errgroup.WithContext(ctx)
	for i, list := range lists {
		group.Go(func() (err error) {
			listed[i], err = list(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(listed...), nil
}

func clusterOf(objects []runtime.Object) *simulate.Cluster {
	cluster := &simulate.Cluster{}
	for _, obj := range objects {
		cluster.Add(obj)
	}
	return cluster
}

func (r *Reader) list(ctx context.Context, k kind, scope Scope) (objects []runtime.Object, err error) {
	note, err := k.asPermitted(scope, func(namespace string) (err error) {
		objects, err = r.listAll(ctx, k, namespace)
		return err
	})
	if note != "" {
		r.note("%s", note)
	}
	return objects, err
}

// asPermitted lists as much of a scope as the user may, and says what is missing for lack of rights.
func (k kind) asPermitted(scope Scope, list func(namespace string) error) (note string, err error) {
	namespace := scope.Namespace
	if scope.Room {
		namespace = metav1.NamespaceAll
	}
	err = list(namespace)
	if apierrors.IsForbidden(err) && (k.namespaced || k.name == "namespaces") && namespace != scope.Namespace {
		if err = list(scope.Namespace); err == nil && k.name == "pods" {
			return "no permission to list pods in other namespaces, so nodes look emptier than they are", nil
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("no permission to list %s, so %s", k.name, k.without), nil
	case err != nil && !apierrors.IsNotFound(err): // A server need not have the resource.
		return "", fmt.Errorf("listing %s: %w", k.name, err)
	}
	return "", nil
}

func (r *Reader) listAll(ctx context.Context, k kind, namespace string) ([]runtime.Object, error) {
	var objects []runtime.Object
	err := pager.New(k.in(namespace).ListWithContext).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		if object, ok := obj.(workload.Object); ok {
			object.SetManagedFields(nil)
			if note := k.faultOf(object); note != "" {
				r.note("%s", note)
			}
		}
		objects = append(objects, obj)
		return nil
	})
	return objects, err
}

// faultOf says what could not be read of an object. It is empty if all could.
func (k kind) faultOf(object workload.Object) string {
	switch fault := custom.FaultOf(object); {
	case fault.Touches("spec") && strings.HasSuffix(k.name, "schedulepolicies"):
		return fmt.Sprintf("%s %s is invalid, so neither it nor an annotation or policy that it overrules splits what it selects: %v", k.name, cache.MetaObjectToName(object), fault)
	case fault != nil:
		return fmt.Sprintf("%s %s cannot be read in full: %v", k.name, cache.MetaObjectToName(object), fault)
	}
	return ""
}

// Names returns the names of a resource's objects, for completion in a shell.
func (r *Reader) Names(ctx context.Context, resource, namespace string) []string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var names []string
	for _, k := range r.kinds(false) {
		if k.name != resource {
			continue
		}
		objects, _ := r.listAll(ctx, k, namespace)
		for _, obj := range objects {
			if object, ok := obj.(metav1.Object); ok {
				names = append(names, object.GetName())
			}
		}
	}
	return names
}

// NamedItsNode reports whether a pod was created with its nodeName. A field that a client wrote has a
// manager, and one that a Binding set has none.
func (r *Reader) NamedItsNode(ctx context.Context, pod *v1.Pod) bool {
	full, err := r.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(full.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var managed struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.Subresource == "" && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &managed) == nil && managed.Spec.NodeName != nil
	})
}
