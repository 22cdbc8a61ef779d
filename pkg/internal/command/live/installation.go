package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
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
	// Helm's hook may not read it, and a refusal would stand in the audit log of every removal.
	review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "get", Group: rbacv1.GroupName, Resource: "clusterrolebindings", Name: schedulerBinding,
		}},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return "", errMayNotKnow
	}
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

// namesakes lists the Deployments that are named as the scheduler's is. Anyone may have made them.
func namesakes(ctx context.Context, client kubernetes.Interface, namespace string) ([]appsv1.Deployment, error) {
	list, err := client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + spread.SchedulerDeployment})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// WrongNamespace is one that a command was told is Berth's, and that is not.
type WrongNamespace struct {
	// Own is the right one, or empty if that is unknown.
	Named, Own string
}

func (w *WrongNamespace) Error() string {
	if w.Own == "" {
		return fmt.Sprintf("Berth is not installed in %s", w.Named)
	}
	return fmt.Sprintf("Berth's namespace is %s, not %s", w.Own, w.Named)
}

// CheckNamespace returns a WrongNamespace unless Berth's is the one named. Someone who may not find that out is
// believed, and gets a note.
func CheckNamespace(ctx context.Context, client kubernetes.Interface, named string) (notes []string, err error) {
	own, err := ownNamespace(ctx, client)
	if err == nil && own != named {
		return nil, &WrongNamespace{named, own}
	} else if !errors.Is(err, errMayNotKnow) {
		return nil, err
	}
	switch found, err := namesakes(ctx, client, named); {
	case len(found) > 0:
		return nil, nil
	case err == nil && named != InstallNamespace:
		return nil, &WrongNamespace{Named: named}
	}
	return []string{fmt.Sprintf("%v, so %s is taken to be Berth's namespace", errMayNotKnow, named)}, nil
}

// PausedSince returns when "berth pause" was run, or "" if it was not or the user may not know.
func (r *Reader) PausedSince(ctx context.Context) string {
	own, err := ownNamespace(ctx, r.Client)
	candidates := []string{cmp.Or(own, InstallNamespace)}
	if err != nil { // A tenant can make a namesake, but not mark its namespace.
		found, _ := namesakes(ctx, r.Client, metav1.NamespaceAll)
		for _, deployment := range found {
			candidates = append(candidates, deployment.Namespace)
		}
	}
	for _, name := range candidates {
		if namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err == nil && spread.IsPaused(namespace) {
			return cmp.Or(namespace.Annotations[apis.AnnotationPaused], "an unknown time")
		}
	}
	return ""
}
