package cloud

import (
	"context"
	"errors"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/cloud/mock"
	"github.com/berth-scheduler/berth/test/testbed"
)

func pod(namespace, name, image string) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{Name: "main", Image: image}}},
	}
}

func TestInACluster(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	ctx, c := t.Context(), mock.Start(t)
	cluster, err := testbed.Start(ctx, testbed.Options{Sandbox: sandbox, Berth: berth})
	must(t, err)
	t.Cleanup(cluster.Stop)
	must(t, cluster.Install(ctx))
	settings := cluster.Settings()
	settings.Images.Registries, settings.Images.AllowedRegistries = nil, nil
	must(t, errors.Join(cluster.Configure(ctx, settings),
		cluster.CreateNamespace(ctx, "shop", nil), cluster.CreateNamespace(ctx, "constrained", map[string]string{"berth.dev/constrain": "enabled"}),
		cluster.Apply(ctx, "", testbed.Node("amd", "linux/amd64"))))
	c.Proxy()

	t.Run("without an identity, the event and explain name the step", func(t *testing.T) {
		scheduler, err := cluster.StartScheduler(ctx)
		must(t, err)
		defer scheduler.Stop()
		for _, cloud := range clouds {
			must(t, cluster.Apply(ctx, "shop", pod("shop", "unknown-"+cloud.name, cloud.host+private)))
			must(t, scheduler.Await(ctx, func(ctx context.Context) error {
				events, err := cluster.Client.CoreV1().Events("shop").List(ctx,
					metav1.ListOptions{FieldSelector: "reason=ImagePlatformUnknown,involvedObject.name=unknown-" + cloud.name})
				if err != nil || len(events.Items) == 0 {
					return errors.Join(errors.New("no event"), err)
				}
				t.Log(events.Items[0].Message)
				expectTexts(t, events.Items[0].Message, cloud.service, cloud.grant)
				return nil
			}))
			run(t, []string{"explain", "--kubeconfig", cluster.Kubeconfig, "-n", "shop", "unknown-" + cloud.name}, 0, cloud.grant)
		}
	})

	c.NodeIdentities()
	c.IRSA()
	c.AzureWorkloadIdentity()

	t.Run("the scheduler keeps private images off the wrong node", func(t *testing.T) {
		scheduler, err := cluster.StartScheduler(ctx, "-v=4")
		must(t, err)
		defer scheduler.Stop()
		for _, cloud := range clouds {
			p := pod("shop", cloud.name, cloud.host+private)
			must(t, cluster.Apply(ctx, "shop", p))
			must(t, scheduler.Await(ctx, func(ctx context.Context) error {
				if err := cluster.Objects.Get(ctx, client.ObjectKeyFromObject(p), p); err != nil || (p.Spec.NodeName == "" && testbed.Unschedulable(p) == "") {
					return errors.Join(errors.New("no verdict"), err)
				}
				return nil
			}))
			expectTexts(t, testbed.Unschedulable(p), "is built only for linux/arm64")
		}
		expectTexts(t, scheduler.Output())
	})

	t.Run("the webhook constrains them", func(t *testing.T) {
		webhook, err := cluster.StartWebhook(ctx)
		must(t, err)
		must(t, cluster.RouteTo(ctx, webhook))
		for _, cloud := range clouds {
			p := pod("constrained", cloud.name, cloud.host+private)
			p.Spec.SchedulerName = v1.DefaultSchedulerName
			must(t, testbed.Until(ctx, func(ctx context.Context) error { return cluster.Objects.Create(ctx, p) }))
			expectTexts(t, fmt.Sprint(p.Spec.Affinity), "arm64")
		}
	})
}
