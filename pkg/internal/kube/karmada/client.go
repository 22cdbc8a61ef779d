package karmada

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
)

var (
	clusterAPI = schema.GroupVersion{Group: "cluster.karmada.io", Version: "v1alpha1"}
	workAPI    = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}
	policyAPI  = schema.GroupVersion{Group: "policy.karmada.io", Version: "v1alpha1"}
	configAPI  = schema.GroupVersion{Group: "config.karmada.io", Version: "v1alpha1"}
)

// The resources that a Client reads.
var (
	Clusters              = clusterAPI.WithResource("clusters")
	Bindings              = workAPI.WithResource("resourcebindings")
	Policies              = policyAPI.WithResource("propagationpolicies")
	Overrides             = policyAPI.WithResource("overridepolicies")
	Customizations        = configAPI.WithResource("resourceinterpretercustomizations")
	WebhookConfigurations = configAPI.WithResource("resourceinterpreterwebhookconfigurations")
)

// Client speaks to a Karmada control plane.
//
// +kubebuilder:object:generate=false
type Client struct {
	config                                     *rest.Config
	parameters                                 runtime.ParameterCodec
	clusters, bindings, policies, interpreters rest.Interface
}

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	clientOf := func(version schema.GroupVersion, types ...runtime.Object) (rest.Interface, error) {
		scheme.AddKnownTypes(version, types...)
		metav1.AddToGroupVersion(scheme, version)
		return custom.Client(config, scheme, version)
	}
	clusters, clustersErr := clientOf(clusterAPI, &Cluster{}, &ClusterList{})
	bindings, bindingsErr := clientOf(workAPI, &ResourceBinding{}, &ResourceBindingList{})
	policies, policiesErr := clientOf(policyAPI, &PropagationPolicy{}, &PropagationPolicyList{})
	interpreters, interpretersErr := clientOf(configAPI, &ResourceInterpreterCustomization{}, &ResourceInterpreterCustomizationList{},
		&ResourceInterpreterWebhookConfiguration{}, &ResourceInterpreterWebhookConfigurationList{})
	return &Client{config, runtime.NewParameterCodec(scheme), clusters, bindings, policies, interpreters}, errors.Join(clustersErr, bindingsErr, policiesErr, interpretersErr)
}

func newOf[T any]() *T { return new(T) }

// Clusters returns a client for the members' Clusters.
func (c *Client) Clusters() *gentype.ClientWithList[*Cluster, *ClusterList] {
	return gentype.NewClientWithList(Clusters.Resource, c.clusters, c.parameters, metav1.NamespaceNone, newOf[Cluster], newOf[ClusterList])
}

// Bindings returns a client for a namespace's bindings, or with no namespace for all.
func (c *Client) Bindings(namespace string) *gentype.ClientWithList[*ResourceBinding, *ResourceBindingList] {
	return gentype.NewClientWithList(Bindings.Resource, c.bindings, c.parameters, namespace, newOf[ResourceBinding], newOf[ResourceBindingList])
}

// Policies returns a client for a namespace's PropagationPolicies, or with no namespace for all.
func (c *Client) Policies(namespace string) *gentype.ClientWithList[*PropagationPolicy, *PropagationPolicyList] {
	return gentype.NewClientWithList(Policies.Resource, c.policies, c.parameters, namespace, newOf[PropagationPolicy], newOf[PropagationPolicyList])
}

// Customizations returns a client for the interpreters that are scripts.
func (c *Client) Customizations() *gentype.ClientWithList[*ResourceInterpreterCustomization, *ResourceInterpreterCustomizationList] {
	return gentype.NewClientWithList(Customizations.Resource, c.interpreters, c.parameters, metav1.NamespaceNone,
		newOf[ResourceInterpreterCustomization], newOf[ResourceInterpreterCustomizationList])
}

// WebhookConfigurations returns a client for those that are webhooks.
func (c *Client) WebhookConfigurations() *gentype.ClientWithList[*ResourceInterpreterWebhookConfiguration, *ResourceInterpreterWebhookConfigurationList] {
	return gentype.NewClientWithList(WebhookConfigurations.Resource, c.interpreters, c.parameters, metav1.NamespaceNone,
		newOf[ResourceInterpreterWebhookConfiguration], newOf[ResourceInterpreterWebhookConfigurationList])
}

// IsHub reports whether the server is a Karmada control plane.
func (c *Client) IsHub(ctx context.Context) (bool, error) {
	for _, version := range []schema.GroupVersion{workAPI, clusterAPI} {
		if err := c.bindings.Get().AbsPath("apis", version.Group).Do(ctx).Error(); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("looking for the API %s: %w", version.Group, err)
		}
	}
	return true, nil
}

// Member returns the way to a member through the control plane's proxy, which acts there as the caller.
func (c *Client) Member(name string) *rest.Config {
	config := rest.CopyConfig(c.config)
	config.Host = strings.TrimSuffix(config.Host, "/") + "/apis/" + clusterAPI.String() + "/clusters/" + name + "/proxy"
	return config
}
