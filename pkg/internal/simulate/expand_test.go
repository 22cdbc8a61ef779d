package simulate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func asYAML(t *testing.T, pod *v1.Pod) string {
	text, err := yaml.Marshal(pod)
	f.Must(t, err)
	return string(text)
}

func TestAdmit(t *testing.T) {
	class := func(fields string) runtime.Object { return f.With(&schedulingv1.PriorityClass{}, fields) }
	system, high := class("{metadata: {name: system-node-critical}, value: 99}"), "spec: {priorityClassName: high}"
	account := f.With(&v1.ServiceAccount{}, "{metadata: {namespace: default, name: default}, imagePullSecrets: [{name: lent}]}")
	sandbox := f.Class("kata", "{overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {kata: here}, tolerations: [{key: sandboxes}]}}")
	for name, tc := range map[string]struct {
		cluster f.Objects
		patches []string
		want    []string
	}{
		"defaults":                     {nil, nil, []string{"imagePullPolicy: Always", "priority: 0"}},
		"a priority class":             {f.Objects{class("{metadata: {name: high}, value: 7}")}, []string{high}, []string{"priority: 7"}},
		"the default class":            {f.Objects{class("{metadata: {name: all}, value: 3, globalDefault: true}")}, nil, []string{"priority: 3"}},
		"a class that a cluster lacks": {f.Objects{system}, []string{high}, []string{`PriorityClass "high" not found`}},
		"a class that files lack":      {nil, []string{high}, []string{"priority: 0"}},
		"the account's secrets":        {f.Objects{account}, nil, []string{"name: lent"}},
		"the pod's own secrets":        {f.Objects{account}, []string{"spec: {imagePullSecrets: [{name: own}]}"}, []string{"name: own", "!lent"}},
		"another account":              {f.Objects{account}, []string{"spec: {serviceAccountName: other}"}, []string{"priority: 0", "!lent"}},
		"a runtime class": {
			f.Objects{sandbox}, []string{f.OfClass, "spec: {nodeSelector: {disk: ssd}, tolerations: [{key: own}]}"},
			[]string{"disk: ssd", "kata: here", "overhead:\n    cpu: 250m", "key: own", "key: sandboxes"},
		},
		"a selector against the class's": {f.Objects{sandbox}, []string{f.OfClass, "spec: {nodeSelector: {kata: there}}"}, []string{"disagree on kata"}},
		"no runtime class":               {nil, []string{f.OfClass}, []string{`RuntimeClass "rc" not found`}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := f.Pod("p", f.Multi, tc.patches...)
			if err := simulate.NewAdmission(f.Cluster(tc.cluster)).Admit(pod); err != nil {
				f.Expect(t, err.Error(), tc.want...)
			} else {
				f.Expect(t, asYAML(t, pod), tc.want...)
			}
		})
	}
}

func TestDropUnmade(t *testing.T) {
	admission := simulate.NewAdmission(f.Cluster(f.Objects{f.With(&v1.PersistentVolumeClaim{}, "metadata: {namespace: default, name: made}")}))
	for spec, dropped := range map[string]bool{
		"volumes: [{name: it, emptyDir: {}}]":                               false,
		"volumes: [{name: it, persistentVolumeClaim: {claimName: made}}]":   false,
		"volumes: [{name: it, persistentVolumeClaim: {claimName: unmade}}]": true,
		"volumes: [{name: it, ephemeral: {}}]":                              true,
		"resourceClaims: [{name: it}]":                                      true,
	} {
		pod := f.Pod("p", f.Multi, "spec: {"+spec+"}")
		if got := admission.DropUnmade(pod); got != dropped || strings.Contains(asYAML(t, pod), "name: it") == dropped {
			t.Errorf("%s: got %t and\n%s", spec, got, asYAML(t, pod))
		}
	}
}

func TestExpand(t *testing.T) {
	nodes := []*v1.Node{f.Node("a1"), f.Node("b1", f.Tainted(v1.TaintEffectNoSchedule)), f.Node("c1", "spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}")}
	nightly := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: f.Job("j", 1, f.Multi).Spec}}}
	for _, tc := range []struct {
		object runtime.Object
		names  []string
		// last is what the last pod must have.
		last []string
	}{
		{f.Pod("p", f.Multi, f.OwnedBy("example.com/v1", "Cluster", "db")), []string{"p"}, []string{"kind: Cluster"}},
		{f.Deployment("web", 2, f.Multi), []string{"web-0", "web-1"}, []string{"pod-template-hash", "kind: ReplicaSet"}},
		{f.ReplicaSet("set", 1, f.Multi), []string{"set-0"}, []string{"kind: ReplicaSet", "uid: ReplicaSet-set"}},
		{f.Job("j", 2, f.Multi), []string{"j-0", "j-1"}, []string{"job-name: j", "kind: Job"}},
		{nightly, []string{"nightly-0"}, []string{"job-name: nightly", "kind: Job"}},
		{f.DaemonSet("d", f.Multi), []string{"d-a1", "d-c1"}, []string{"kind: DaemonSet", "key: metadata.name", "- c1", "key: node.kubernetes.io/unschedulable", "!- a1"}},
		{
			f.With(f.StatefulSet("db", 2, f.Multi), "spec: {ordinals: {start: 5}, volumeClaimTemplates: [{metadata: {name: data}}]}"),
			[]string{"db-5", "db-6"}, []string{`pod-index: "6"`, "pod-name: db-6", "kind: StatefulSet", "claimName: data-db-6", "!: db-5", "!data-db-5"},
		},
	} {
		w, _ := workload.Of(tc.object)
		t.Run(w.Kind, func(t *testing.T) {
			pods := slices.Collect(simulate.NewAdmission(f.Cluster()).Expand(w).Pods(logr.Discard(), nodes))
			var names []string
			for _, pod := range pods {
				names = append(names, pod.Name)
			}
			if !slices.Equal(names, tc.names) {
				t.Fatalf("got %q, want %q", names, tc.names)
			}
			f.Expect(t, asYAML(t, pods[len(pods)-1]), tc.last...)
		})
	}
}

func TestFamilies(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	ownedBy := func(name, owner string) runtime.Object {
		return f.With(f.ReplicaSet(name, 1, f.Multi), f.OwnedBy("apps/v1", "ReplicaSet", owner))
	}
	for name, tc := range map[string]struct {
		objects f.Objects
		// Each family is written as its head, its members and its live pods.
		want []string
	}{
		"three generations":  {append(f.Running(web, "a1"), f.Node("a1"), f.Replica(web, 1, f.Succeeded)), []string{"Deployment/web 4 1"}},
		"a pod that is lost": {f.Objects{web, f.Replica(web, 0)}, []string{"Deployment/web 1 0", "Pod/web-0 1 1"}},
		"a pod's pod":        {f.Objects{f.Pod("p", f.Multi), f.Pod("q", f.Multi, f.OwnedBy("v1", "Pod", "p"))}, []string{"Pod/p 1 1", "Pod/q 1 1"}},
		"a cycle of owners":  {f.Objects{ownedBy("a", "b"), ownedBy("b", "a")}, []string{"ReplicaSet/a 1 0", "ReplicaSet/b 1 0"}},
	} {
		var got []string
		for _, family := range simulate.Families(tc.objects) {
			got = append(got, fmt.Sprintf("%s %d %d", family, len(family.Members), len(family.Pods)))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
