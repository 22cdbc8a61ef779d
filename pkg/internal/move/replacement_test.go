package move

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTheTemplateDecidesAndAPeerFillsIn(t *testing.T) {
	set, peer, want := &appsv1.ReplicaSet{}, &v1.Pod{}, &v1.Pod{}
	set.Spec.Template.Labels = map[string]string{"app": "web"}
	err := errors.Join(yaml.UnmarshalStrict([]byte(`
containers:
- {name: main, image: "app:2", resources: {limits: {cpu: 2}}}
- {name: proxy, image: auto}
- {name: raised, image: "raised:1", resources: {requests: {cpu: 100m}}}
nodeSelector: {disk: ssd}
volumes: [{name: scratch, ephemeral: {}}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {}, matchLabelKeys: [app, absent]}]}}
`), &set.Spec.Template.Spec), yaml.UnmarshalStrict([]byte(`
nodeName: a1
schedulerName: berth
priority: 7
containers:
- {name: main, image: "app:1", resources: {requests: {cpu: 250m, memory: 1Gi}}}
- {name: proxy, image: "proxy:1"}
- {name: raised, image: "raised:1", resources: {requests: {cpu: 3}}}
- {name: logger, image: "logger:1"}
nodeSelector: {disk: hdd, wasm: "yes"}
tolerations: [{key: spot}]
imagePullSecrets: [{name: pull}]
affinity: {nodeAffinity: {}}
`), &peer.Spec), yaml.UnmarshalStrict([]byte(`
nodeAffinity: {}
podAntiAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
  - {topologyKey: host, labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}, matchLabelKeys: [app, absent]}
`), &want.Spec.Affinity))
	if err != nil {
		t.Fatal(err)
	}
	setBefore, peerBefore := set.DeepCopy(), peer.DeepCopy()
	spec := Owner{Set: set}.Replacement(peer).Spec

	var containers []string
	for _, c := range spec.Containers {
		containers = append(containers, fmt.Sprintf("%s %s %s", c.Image, c.Resources.Requests.Cpu(), c.Resources.Requests.Memory()))
	}
	got := fmt.Sprintln(containers, spec.NodeName, spec.SchedulerName, *spec.Priority, spec.NodeSelector, spec.Tolerations[0].Key, spec.ImagePullSecrets, spec.Volumes)
	if got != "[app:2 2 1Gi proxy:1 0 0 raised:1 3 0 logger:1 0 0]  berth 7 map[disk:ssd wasm:yes] spot [{pull}] []\n" {
		t.Errorf("got %s", got)
	}
	if diff := cmp.Diff(want.Spec.Affinity, spec.Affinity) + cmp.Diff(setBefore, set) + cmp.Diff(peerBefore, peer); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
