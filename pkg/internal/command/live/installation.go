package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/apis"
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

// PausedSince returns when "berth pause" was run, or "" if it was not or the user may not know.
func (r *Reader) PausedSince(ctx context.Context) string {
	namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, r.OwnNamespace(ctx), metav1.GetOptions{})
	if err != nil || !spread.IsPaused(namespace) {
		return ""
	}
	return cmp.Or(namespace.Annotations[apis.AnnotationPaused], "an unknown time")
}
