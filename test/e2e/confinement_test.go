package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

func (e *env) configOf(account string) *rest.Config {
	e.Helper()
	kubeconfig, err := e.KubeconfigFor(e.ctx, testbed.Namespace, account)
	e.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	e.must(err)
	config.QPS = -1
	return config
}

// as returns a client with the rights of one of Berth's accounts, none of whose writes is stored.
func (e *env) as(account string) client.Client {
	e.Helper()
	c, err := client.New(e.configOf(account), client.Options{Scheme: testbed.Scheme, Mapper: e.Objects.RESTMapper(), DryRun: new(true)})
	e.must(err)
	return c
}

// expectPolicy wants a request to be refused by Berth's admission policy with these words, or to be allowed if there are none.
func (e *env) expectPolicy(what string, err error, refusal string) {
	e.Helper()
	if refusal != "" {
		err = contains(fmt.Sprint(err), "ValidatingAdmissionPolicy 'berth-", refusal)
	}
	if err != nil {
		e.Errorf("%s: %v", what, err)
	}
}

func placeholder(name string, traits ...trait) *v1.Pod {
	p := pod(name, multi, append([]trait{spec(`{schedulingGates: [{name: %s}], securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}`, apis.Placeholder)}, traits...)...)
	p.Namespace = testbed.Namespace
	p.Spec.Containers[0].SecurityContext = &v1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}}}
	return p
}

// policyProbe names the pod that a test asks for in Berth's name, to see it refused.
const policyProbe = "runnable"

func (e *env) awaitPolicy(scheduler client.Client) {
	e.Helper()
	e.until(func() error {
		return contains(fmt.Sprint(scheduler.Create(e.ctx, placeholder(policyProbe, spec("schedulingGates: []")))), "never run")
	})
}

func binding(p *v1.Pod, traits ...trait) *v1.Binding {
	meta := template(p.Name, multi, traits).ObjectMeta
	meta.Name, meta.Namespace = p.Name, p.Namespace
	delete(meta.Labels, "app")
	return &v1.Binding{ObjectMeta: meta, Target: v1.ObjectReference{Kind: "Node", Name: "a1"}}
}

func TestTheSchedulerCanChangeOnlyWhatItChanges(t *testing.T) {
	e := setup(t, zoned("a1")...)
	e.mayBeForbidden = true
	running, pending := pod("running", multi, spec("{nodeName: a1, tolerations: [{operator: Exists}]}"), annotated("note", "mine")), pod("pending", multi)
	gated, queued := pod("gated", multi, spec("schedulingGates: [{name: %s}, {name: queue}]", apis.GateHome), annotated("note", "mine")), pod("queued", multi, spec("schedulingGates: [{name: queue}]"))
	room := placeholder("room")
	e.until(func() error { return e.Apply(e.ctx, e.ns, room) }) // Its namespace may still lack a ServiceAccount.
	defer e.remove(room)
	e.apply(running, pending, gated, queued)
	e.expect("running", zone, "a:1")
	scheduler := e.as("berth-scheduler")
	e.awaitPolicy(scheduler)

	const lift = `"spec": {"schedulingGates": [{"$patch": "replace"}, {"name": "queue"}]}`
	const owner = `{"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": "x", "uid": "1"}]}}`
	for _, c := range []struct {
		pod                         *v1.Pod
		subresource, patch, refusal string
	}{
		{running, "", `{"metadata": {"labels": {"berth.dev/moving": "1", "pod-template-hash": "1"}, "annotations": {"berth.dev/slot": "1", "berth.dev/detached-from": "a/b"}}}`, ""},
		{running, "", fmt.Sprintf(owner, "apps/v1", "Deployment"), ""},
		{running, "", fmt.Sprintf(owner, "v1", "Node"), "owners"},
		{running, "", `{"spec": {"containers": [{"name": "main", "image": "other"}]}}`, "spec.containers"},
		{running, "", `{"spec": {"activeDeadlineSeconds": 1}}`, "spec.activeDeadlineSeconds"},
		{running, "", `{"spec": {"tolerations": [{"operator": "Exists"}, {"key": "a"}]}}`, "spec.tolerations"},
		{running, "", `{"metadata": {"labels": {"app": "database"}}}`, "the key app"},
		{running, "", `{"metadata": {"annotations": {"note": null}}}`, "the key note"},
		{running, "", `{"metadata": {"annotations": {"berth.dev/config": "x"}}}`, "the key berth.dev/config"},
		{running, "", `{"metadata": {"finalizers": ["example.com/stay"]}}`, "finalizers"},
		{gated, "", `{"spec": {"schedulingGates": [{"$patch": "replace"}, {"name": "queue"}], "nodeSelector": {"a": "b"}}}`, ""},
		{gated, "", `{"spec": {"schedulingGates": null}}`, "gate"},
		{gated, "", `{"metadata": {"labels": {"app": "theirs", "by": "x"}, "annotations": {"note": "theirs", "example.com/modified-by": "x"}}, ` + lift + `}`, ""},
		{gated, "", `{"metadata": {"annotations": {"note": null}}, ` + lift + `}`, "the key note"},
		{gated, "", `{"metadata": {"labels": {"app": null}}, ` + lift + `}`, "the key app"},
		{gated, "", `{"metadata": {"labels": {"by": "x"}}}`, "the key by"},
		{queued, "", `{"spec": {"nodeSelector": {"a": "b"}}}`, "spec.nodeSelector"},
		{room, "", `{"spec": {"schedulingGates": null}}`, "gate"},
		{pending, "status", `{"status": {"nominatedNodeName": "a1", "conditions": [{"type": "PodScheduled", "status": "False"}]}}`, ""},
		{running, "status", `{"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}}`, ""},
		{room, "status", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "conditions"},
		{room, "status", `{"status": {"podIP": "127.0.0.9"}}`, "status.podIP"},
		{running, "status", `{"metadata": {"labels": {"app": "database"}}}`, "the key app"},
	} {
		patch, target := client.RawPatch(types.StrategicMergePatchType, []byte(c.patch)), c.pod.DeepCopy()
		if c.subresource == "" {
			e.expectPolicy(c.patch, scheduler.Patch(e.ctx, target, patch), c.refusal)
		} else {
			e.expectPolicy(c.patch, scheduler.SubResource(c.subresource).Patch(e.ctx, target, patch), c.refusal)
		}
	}
	for refusal, b := range map[string]*v1.Binding{
		"":             binding(pending, annotated(apis.AnnotationSlot, "1"), annotated("another-webhooks", "x"), labelled(v1.LabelTopologyZone, "a")),
		"the key role": binding(pending, labelled("role", "database")),
	} {
		e.expectPolicy("pods/binding", scheduler.SubResource("binding").Create(e.ctx, pending, b.DeepCopy()), refusal)
		if refusal != "" {
			e.expectPolicy("bindings", scheduler.Create(e.ctx, b), refusal)
		}
	}

	e.expectPolicy("a placeholder", scheduler.Create(e.ctx, placeholder("another")), "")
	e.expectPolicy("a pod with the gate that Berth lifts", scheduler.Create(e.ctx, placeholder("another", spec("schedulingGates: [{name: %s}]", apis.GateHome))), "never run")
	e.expectPolicy("a pod on a node", scheduler.Create(e.ctx, placeholder("another", spec("{schedulingGates: [], nodeName: a1}"))), "never run")
	// The API server and RBAC close the other ways to have a placeholder run.
	debugger := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"ephemeralContainers": [{"name": "debug", "image": "other"}]}}`))
	e.must(errors.Join(
		contains(fmt.Sprint(scheduler.Create(e.ctx, placeholder("another", spec("nodeName: a1")))), "until all schedulingGates have been cleared"),
		contains(fmt.Sprint(scheduler.SubResource("binding").Create(e.ctx, room, binding(room))), "non-empty .spec.schedulingGates"),
		contains(fmt.Sprint(scheduler.SubResource("ephemeralcontainers").Patch(e.ctx, running, debugger)), `cannot patch resource "pods/ephemeralcontainers"`)))
}

func TestTheHookAndTheWebhookCanChangeOnlyWhatTheyChange(t *testing.T) {
	e := setupAlone(t)
	e.mayBeForbidden = true
	e.must(e.CreateNamespace(e.ctx, testbed.Namespace, nil))
	e.upgrade("admissionPolicy: {allowedKeys: [example.com/injected]}")
	rights, err := testbed.Decode([]byte(e.mustHelm("", "get", "hooks", "berth")))
	e.must(err)
	e.apply(slices.DeleteFunc(rights, func(o client.Object) bool { return o.GetObjectKind().GroupVersionKind().Group != rbacv1.GroupName })...)
	scheduler, webhook := e.as("berth-scheduler"), e.as("berth-webhook")
	e.awaitPolicy(scheduler)

	pending, own := pod("pending", multi), &appsv1.Deployment{ObjectMeta: ofRelease("berth-scheduler")}
	e.apply(pending)
	e.expectPolicy("an allowed key", scheduler.SubResource("binding").Create(e.ctx, pending, binding(pending, annotated("example.com/injected", "x"))), "")
	for _, c := range []struct {
		account              client.Client
		object               client.Object
		path, value, refusal string
	}{
		{scheduler, own, "/metadata/annotations/berth.dev~1hold-moves-until", `"x"`, ""},
		{scheduler, own, "/spec/template/spec/containers/0/image", `"other"`, "spec.template"},
		{webhook, e.webhookConfiguration(), "/webhooks/1/clientConfig/service/path", `"/x"`, ""},
		{webhook, e.webhookConfiguration(), "/webhooks/1/clientConfig/caBundle", `"eA=="`, ""},
		{webhook, e.webhookConfiguration(), "/webhooks/1/clientConfig/service/name", `"other"`, "caBundle and path"},
		{webhook, e.webhookConfiguration(), "/webhooks/1/namespaceSelector", `{}`, "caBundle and path"},
		{webhook, e.webhookConfiguration(), "/webhooks/1/rules/0/resources", `["secrets"]`, "caBundle and path"},
	} {
		// The webhook may update, and not patch, so an administrator works the result out.
		changed, _ := c.object.DeepCopyObject().(client.Object)
		patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, c.path, c.value))
		if c.account == webhook {
			e.must(e.Objects.Patch(e.ctx, changed, patch, client.DryRunAll))
			err = webhook.Update(e.ctx, changed)
		} else {
			err = scheduler.Patch(e.ctx, changed, patch)
		}
		e.expectPolicy(c.path, err, c.refusal)
	}
}
