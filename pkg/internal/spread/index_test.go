package spread_test

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestTheIndexFollowsAPodThroughAMove(t *testing.T) {
	web := f.Deployment("web", 1, f.Multi)
	index := spread.NewIndex(f.Open(t, f.Cluster(f.Running(web), f.Objects{f.Policy("web", "a=100")})).Resolver)
	placed := f.Replica(web, 0, f.On("a1"))
	set := metav1.GetControllerOf(placed)
	record, _ := json.Marshal(spread.AnnotatedMove{Pod: placed.UID, ReplicaSet: set.Name, ReplicaSetUID: set.UID})
	released := f.With(placed.DeepCopy(), f.Annotation(apis.AnnotationMove, string(record)))
	returned := released.DeepCopy()
	released.OwnerReferences = nil
	terminating, copied := released.DeepCopy(), released.DeepCopy()
	terminating.DeletionTimestamp, copied.UID = &metav1.Time{}, "copy"

	var last *v1.Pod
	for _, step := range []struct {
		pod  *v1.Pod
		want string
	}{
		{placed, "[ReplicaSet 1 0]"}, {released, "[ReplicaSet 0 1]"}, {returned, "[ReplicaSet 1 1]"}, {terminating, "[ReplicaSet 0 1]"},
		{copied, "[Pods 1 0]"}, // A record is void on another pod.
		{nil, "[]"},
	} {
		touched := index.Update(last, step.pod)
		var groups []string
		for _, key := range index.Keys() {
			members := index.Members(key, func(*v1.Pod) bool { return true })
			groups = append(groups, fmt.Sprint(path.Dir(members.Key.Name), " ", len(members.Pods), len(members.Detached)))
			if !slices.Contains(touched, key) {
				t.Errorf("%s is not among %v", key.Name, touched)
			}
		}
		if last = step.pod; fmt.Sprint(groups) != step.want {
			t.Errorf("got %v, want %s", groups, step.want)
		}
	}
}

func TestAPodStaysOnlyIfNewRulesLeaveItsKey(t *testing.T) {
	web := f.Deployment("web", 1, f.Multi, f.Label("team", "x"))
	var resolvers []*spread.Resolver
	for _, policy := range []*v1alpha1.SchedulePolicy{f.Policy("other"), f.Policy("web", "a=100"), f.Pooling("a=100")} {
		resolvers = append(resolvers, f.Open(t, f.Cluster(f.Running(web), f.Objects{policy})).Resolver)
	}
	stayed := map[string]int{}
	for name, pod := range map[string]*v1.Pod{
		"replica": f.Replica(web, 0, f.Label("team", "x")),
		"bare":    f.Pod("web", f.Multi),
		"custom":  f.Pod("web", f.Multi, f.OwnedBy("apps.kruise.io/v1beta1", "StatefulSet", "web")),
	} {
		for _, before := range resolvers {
			for _, after := range resolvers {
				if key, _ := before.KeyOf(pod); after.Stays(pod, key) {
					stayed[name]++
					if now, _ := after.KeyOf(pod); now != key {
						t.Errorf("%s stays under %v, and belongs under %v", name, key, now)
					}
				}
			}
		}
	}
	if got := fmt.Sprint(stayed); got != "map[replica:4]" { // It does unless either rule is the pool's.
		t.Errorf("these stayed: %s", got)
	}
}
