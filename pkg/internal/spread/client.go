package spread

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
)

// Client reads and writes SchedulePolicies, and through Namespaced the other kind.
type Client struct {
	*gentype.ClientWithList[*v1alpha1.SchedulePolicy, *v1alpha1.SchedulePolicyList]
	parameters runtime.ParameterCodec
}

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	client, err := custom.Client(config, scheme, v1alpha1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	parameters := runtime.NewParameterCodec(scheme)
	return &Client{gentype.NewClientWithList("schedulepolicies", client, parameters, metav1.NamespaceNone,
		func() *v1alpha1.SchedulePolicy { return &v1alpha1.SchedulePolicy{} },
		func() *v1alpha1.SchedulePolicyList { return &v1alpha1.SchedulePolicyList{} }), parameters}, nil
}

// Namespaced returns a client for a namespace's NamespacedSchedulePolicies, or with no namespace for all.
func (c *Client) Namespaced(namespace string) *gentype.ClientWithList[*v1alpha1.NamespacedSchedulePolicy, *v1alpha1.NamespacedSchedulePolicyList] {
	return gentype.NewClientWithList("namespacedschedulepolicies", c.GetClient(), c.parameters, namespace,
		func() *v1alpha1.NamespacedSchedulePolicy { return &v1alpha1.NamespacedSchedulePolicy{} },
		func() *v1alpha1.NamespacedSchedulePolicyList { return &v1alpha1.NamespacedSchedulePolicyList{} })
}

// UpdateStatus writes the status of a policy of either kind.
func (c *Client) UpdateStatus(ctx context.Context, policy *v1alpha1.SchedulePolicy, opts metav1.UpdateOptions) (*v1alpha1.SchedulePolicy, error) {
	if policy.Namespace == "" {
		return c.ClientWithList.UpdateStatus(ctx, policy, opts)
	}
	saved, err := c.Namespaced(policy.Namespace).UpdateStatus(ctx, (*v1alpha1.NamespacedSchedulePolicy)(policy), opts)
	return (*v1alpha1.SchedulePolicy)(saved), err
}

// Sources lists and watches the two kinds of policy.
type Sources struct{ Cluster, Namespaced cache.ListerWatcher }

// Sources finds no policy of a kind whose CRD is missing, where an ordinary informer would never sync and so keep the
// scheduler from starting.
func (c *Client) Sources() Sources {
	all := c.Namespaced(metav1.NamespaceAll)
	return Sources{
		Cluster:    custom.WhileAbsent("SchedulePolicy", c.List, c.Watch, &v1alpha1.SchedulePolicyList{}, apierrors.IsNotFound),
		Namespaced: custom.WhileAbsent("NamespacedSchedulePolicy", all.List, all.Watch, &v1alpha1.NamespacedSchedulePolicyList{}, apierrors.IsNotFound),
	}
}
