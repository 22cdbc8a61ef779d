package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// schedulerBinding is the name of the ClusterRoleBinding that gives an installed scheduler its rights, and of its ServiceAccount.
const schedulerBinding = "berth-scheduler"

var errMayNotKnow = errors.New("no permission to get the ClusterRoleBinding " + schedulerBinding)

// ownNamespace returns Berth's. It goes by the ClusterRoleBinding, which no tenant can write. Where there is none, as on
// a hub or for a scheduler outside the cluster, it is the default.
func ownNamespace(ctx context.Context, client kubernetes.Interface) (string, error) {
	binding, err := client.RbacV1().ClusterRoleBindings().Get(ctx, schedulerBinding, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return InstallNamespace, nil
	case apierrors.IsForbidden(err):
		return "", errMayNotKnow
	case err != nil:
		return "", err
	}
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			return subject.Namespace, nil
		}
	}
	return InstallNamespace, nil
}

// OwnNamespace returns Berth's, or the default if the user may not know.
func (r *Reader) OwnNamespace(ctx context.Context) string {
	own, _ := ownNamespace(ctx, r.Client)
	return cmp.Or(own, InstallNamespace)
}

// WrongNamespace is one that a command was told is Berth's, and that is not.
type WrongNamespace struct {
	// Own is the right one, or empty if that is unknown.
	Named, Own string
}

func (w *WrongNamespace) Error() string {
	if w.Own == "" {
		return fmt.Sprintf("%s is not known to be Berth's namespace (%v)", w.Named, errMayNotKnow)
	}
	return fmt.Sprintf("Berth's namespace is %s, not %s", w.Own, w.Named)
}

// CheckNamespace returns a WrongNamespace unless Berth's is the one named. Someone who may not find that out can name
// only the default, and gets a note.
func CheckNamespace(ctx context.Context, client kubernetes.Interface, named string) (notes []string, err error) {
	switch own, err := ownNamespace(ctx, client); {
	case err != nil && !errors.Is(err, errMayNotKnow):
		return nil, err
	case named != cmp.Or(own, InstallNamespace):
		return nil, &WrongNamespace{named, own}
	case err != nil:
		return []string{fmt.Sprintf("%v, so %s is taken to be Berth's namespace", err, named)}, nil
	}
	return nil, nil
}

// Installation is the state of Berth itself at one moment, and how much of its work the user may see.
type Installation struct {
	// Now is by the API server's clock.
	Now    time.Time
	Leader Leader
	// PausedSince is set while "berth pause" holds all moves back.
	PausedSince string
	// PodsHidden, PoliciesHidden and MovesHidden are true for what the user may not list. The second also
	// stands for workloads, whose annotations are rules too.
	PodsHidden, PoliciesHidden, MovesHidden bool
}

// Installation returns the scheduler's, for a question about one namespace or, with the empty name, about all.
func (r *Reader) Installation(ctx context.Context, config *configfile.Config, namespace string) Installation {
	i := r.state(ctx, config)
	i.hide(func(resources ...string) bool { return r.hides(ctx, namespace, resources...) })
	return i
}

// state returns an installation with nothing hidden.
func (r *Reader) state(ctx context.Context, config *configfile.Config) Installation {
	i := Installation{Now: r.serverTime(ctx), PausedSince: r.PausedSince(ctx)}
	i.Leader = r.schedulersLeader(ctx, config, i.Now)
	return i
}

// hide takes a function that reports whether the user is forbidden to list one of some resources.
func (i *Installation) hide(forbidden func(resources ...string) bool) {
	i.PodsHidden, i.MovesHidden = forbidden("pods"), forbidden("podmoves")
	i.PoliciesHidden = forbidden(ruleKinds...)
}

// ruleKinds names what holds the rules of splits.
var ruleKinds = []string{"schedulepolicies", "namespacedschedulepolicies", "deployments", "replicasets", "statefulsets"}

// HubInstallation returns the hub's, for a question about one namespace or all.
func (r *Reader) HubInstallation(ctx context.Context, namespace string) Installation {
	now := r.serverTime(ctx)
	return Installation{Now: now, PausedSince: r.PausedSince(ctx), Leader: r.hubsLeader(ctx, now), MovesHidden: r.hides(ctx, namespace, "podmoves")}
}

func (r *Reader) hubsLeader(ctx context.Context, now time.Time) Leader {
	return r.leader(ctx, now, apis.HubName, r.OwnNamespace(ctx))
}

// hides reports whether the user is forbidden to list one of some resources.
func (r *Reader) hides(ctx context.Context, namespace string, resources ...string) bool {
	return slices.ContainsFunc(r.kinds(true), func(k kind) bool {
		if !slices.Contains(resources, k.name) {
			return false
		}
		_, err := k.in(namespace).ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		return apierrors.IsForbidden(err)
	})
}

// serverTime is this machine's only if the server does not tell its own. A laptop's clock can be off by more than a lease lasts.
func (r *Reader) serverTime(ctx context.Context) time.Time {
	client, ok := r.server.RESTClient().(*rest.RESTClient)
	if !ok {
		return time.Now()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return time.Now()
	}
	response, err := cmp.Or(client.Client, http.DefaultClient).Do(request)
	if err != nil {
		return time.Now()
	}
	defer response.Body.Close()
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return now
	}
	return time.Now()
}

// PausedSince returns when "berth pause" was run, or "" if it was not or the user may not know.
func (r *Reader) PausedSince(ctx context.Context) string {
	namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, r.OwnNamespace(ctx), metav1.GetOptions{})
	if err != nil || !spread.IsPaused(namespace) {
		return ""
	}
	return cmp.Or(namespace.Annotations[apis.AnnotationPaused], "an unknown time")
}
