package admission

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// asDefaulted is a small pod of a ReplicaSet, as the API server sends it.
var asDefaulted = []edit{labelled("app", "web"), labelled("pod-template-hash", "7d4b9c6f58"), ownedBy("apps/v1", "ReplicaSet", "web-1"), spec(`
containers:
- name: main
  image: ` + multi + `
  imagePullPolicy: IfNotPresent
  resources: {requests: {cpu: 250m, memory: 128Mi}}
  terminationMessagePath: /dev/termination-log
  terminationMessagePolicy: File
  volumeMounts: [{name: kube-api-access, readOnly: true, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
dnsPolicy: ClusterFirst
restartPolicy: Always
schedulerName: default-scheduler
serviceAccountName: default
tolerations:
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
volumes:
- name: kube-api-access
  projected:
    sources:
    - serviceAccountToken: {expirationSeconds: 3607, path: token}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}`),
	managedBy("kube-controller-manager", metav1.ManagedFieldsOperationUpdate, `{"f:metadata":{"f:generateName":{},"f:labels":{".":{},"f:app":{},"f:pod-template-hash":{}},
"f:ownerReferences":{".":{},"k:{\"uid\":\"web-1\"}":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"main\"}":{".":{},"f:image":{},"f:imagePullPolicy":{},"f:name":{},
"f:resources":{".":{},"f:requests":{".":{},"f:cpu":{},"f:memory":{}}},"f:terminationMessagePath":{},"f:terminationMessagePolicy":{}}},"f:dnsPolicy":{},
"f:enableServiceLinks":{},"f:restartPolicy":{},"f:schedulerName":{},"f:securityContext":{},"f:terminationGracePeriodSeconds":{}}}`),
}

// BenchmarkAPodOfAnAdoptedNamespace answers the API server's three calls for one pod, under the README's policy. It leaves out the network.
func BenchmarkAPodOfAnAdoptedNamespace(b *testing.B) {
	for _, karpenter := range []bool{false, true} {
		b.Run(fmt.Sprint("karpenter=", karpenter), func(b *testing.B) {
			web := build(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, multi)
			set := build(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "web-1"}}, multi, ownedBy("apps/v1", "Deployment", "web"))
			w := start(b, leaseOf(0), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, web.Object, set.Object)
			policies := make([]v1alpha1.SchedulePolicy, 1)
			text, err := manifests.Examples.ReadFile("examples/clouds/policy.yaml")
			w.must(err)
			w.must(yaml.Unmarshal(text, &policies[0]))
			w.must(w.watchPolicies(b.Context(), simulate.FixedPolicies(policies)))
			w.until(w.policies.HasSynced)
			w.autoscalers = func() autoscaler.Found { return autoscaler.Found{Karpenter: karpenter} }
			routes := []string{"/schedule/secret", "/autodetect/secret", "/schedule/secret"}
			w.paths.current.Store(&routes)

			object, bodies := pod(multi, asDefaulted...), [][]byte(nil)
			for _, w.route = range routes {
				req := &admissionv1.AdmissionRequest{Operation: admissionv1.Create}
				object = w.send(req, object)
				bodies = append(bodies, raw(admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{Kind: "AdmissionReview"}, Request: req}).Raw)
			}
			if spec := object.PodSpec; len(spec.Tolerations) != 3 || spec.Affinity == nil || karpenter != (len(spec.SchedulingGates) > 0) {
				b.Fatalf("admitted %s", raw(object.Object).Raw)
			}
			handler, began := w.handler(nil), cpuTime(b)
			b.ReportAllocs()
			for b.Loop() {
				for i, route := range routes {
					req := httptest.NewRequest(http.MethodPost, route, bytes.NewReader(bodies[i]))
					req.Header.Set("Content-Type", runtime.ContentTypeJSON)
					handler.ServeHTTP(httptest.NewRecorder(), req)
				}
			}
			b.ReportMetric(float64((cpuTime(b)-began).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}
