package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// memberTimeout is how long all of one member may take to read, unless --request-timeout says otherwise.
const memberTimeout = 15 * time.Second

// IsHub reports whether the server is a Karmada control plane. One that does not say is taken for an ordinary
// cluster, and the reads that follow report what is wrong with it.
func (r *Reader) IsHub(ctx context.Context) bool {
	isHub, err := r.karmada.IsHub(ctx)
	return err == nil && isHub
}

// HubScope says how much of a hub a question needs.
type HubScope struct {
	// Namespaces holds those asked about. The empty name stands for all.
	Namespaces []string
	// Decides is true if the answer is worked out from the policies and the Clusters, and so is worth nothing without them.
	Decides bool
}

// ReadHub returns a copy of a Karmada control plane. It reads no member.
func (r *Reader) ReadHub(ctx context.Context, scope HubScope) (fleet.Hub, error) {
	kinds := slices.DeleteFunc(r.kinds(false), func(k kind) bool { return k.name == "nodes" || k.name == "runtimeclasses" })
	if scope.Decides {
		kinds = append(kinds, slices.DeleteFunc(r.kinds(true), func(k kind) bool { return k.name != "poddisruptionbudgets" })...)
	}
	kinds = append(kinds,
		clusterWide(karmada.Clusters.Resource, "their labels and readiness are unknown", r.karmada.Clusters()),
		namespaced(karmada.Bindings.Resource, "", r.karmada.Bindings))
	needed := []string{karmada.Bindings.Resource}
	if scope.Decides {
		needed = append(needed, karmada.Clusters.Resource, "schedulepolicies")
	}
	var lists []listing
	for _, k := range kinds {
		namespaces := scope.Namespaces
		if !k.namespaced {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			lists = append(lists, func(ctx context.Context) ([]runtime.Object, error) {
				if !slices.Contains(needed, k.name) {
					return r.list(ctx, k, Scope{Namespace: namespace})
				}
				objects, err := r.listAll(ctx, k, namespace)
				if err != nil && !apierrors.IsNotFound(err) {
					return nil, fmt.Errorf("the server is a Karmada control plane, and its %s cannot be listed: %w", k.name, err)
				}
				return objects, nil
			})
		}
	}
	objects, err := together(ctx, lists)
	hub := fleet.Hub{Objects: &simulate.Cluster{}, ReadMember: r.readMember}
	for _, obj := range objects {
		switch o := obj.(type) {
		case *karmada.Cluster:
			hub.Clusters = append(hub.Clusters, o)
		case *karmada.ResourceBinding:
			hub.Bindings = append(hub.Bindings, o)
		default:
			hub.Objects.Add(obj)
		}
	}
	return hub, err
}

// memberKinds names what the hub reads of a member.
var memberKinds = []string{"nodes", "pods", "namespaces", "runtimeclasses", "priorityclasses", imageEvidence}

// readMember leaves nothing out: a part of a member would show room that it does not have.
func (r *Reader) readMember(ctx context.Context, name string) (*simulate.Cluster, error) {
	var objects []runtime.Object
	err := r.inMember(ctx, name, func(ctx context.Context, member *Reader) (err error) {
		var lists []listing
		for _, k := range member.kinds(true) {
			if slices.Contains(memberKinds, k.name) {
				lists = append(lists, func(ctx context.Context) ([]runtime.Object, error) {
					objects, err := member.listAll(ctx, k, metav1.NamespaceAll)
					if err != nil && (k.name != imageEvidence || !custom.Absent(err)) { // A member need not run Berth.
						return nil, fmt.Errorf("listing %s: %w", k.name, err)
					}
					return objects, nil
				})
			}
		}
		objects, err = together(ctx, lists)
		return err
	})
	return clusterOf(objects), err
}

// inMember reads a member through Karmada's proxy, within the time that one may take.
func (r *Reader) inMember(ctx context.Context, name string, read func(context.Context, *Reader) error) error {
	config := r.karmada.Member(name)
	timeout := cmp.Or(config.Timeout, memberTimeout)
	config.Timeout = 0
	member, err := NewReader(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = read(ctx, member); err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %v", timeout)
	}
	return err
}
