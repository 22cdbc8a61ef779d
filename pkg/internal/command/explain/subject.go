package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Target names what to explain. An empty namespace stands for any.
type Target struct {
	Kind, Namespace, Name string
	// NamedItsNode says, of a pod with a node, whether the node was set when the pod was created.
	NamedItsNode func(*v1.Pod) bool
}

var shortNames = map[string]string{
	"po": workload.Pod, "deploy": workload.Deployment, "rs": workload.ReplicaSet, "sts": workload.StatefulSet,
	"ds": workload.DaemonSet, "job": workload.Job, "cj": workload.CronJob,
}

// ParseKind reads a kind in any of kubectl's spellings.
func ParseKind(text string) (string, error) {
	name, _, _ := strings.Cut(strings.ToLower(text), ".")
	for short, kind := range shortNames {
		if name == short || strings.TrimSuffix(name, "s") == strings.ToLower(kind) {
			return kind, nil
		}
	}
	return "", fmt.Errorf("cannot explain a %q: want a pod, deployment, replicaset, statefulset, daemonset, job or cronjob", text)
}

// subject is the pod that an answer is about.
type subject struct {
	workload string
	pod      *v1.Pod
	// exists is false for a pod made from the template of a workload that has none.
	exists       bool
	namedItsNode bool
	remarks      []string
	// daemonSet is the spec of the DaemonSet that was asked about, whose pods are each tied to one node.
	daemonSet *v1.PodSpec
	// created holds the owners that were made up with the pod.
	created []runtime.Object
}

// relative is a member of a family.
type relative struct {
	workload.Object
	family *simulate.Family
}

// relativesIn files the families' members by name.
func relativesIn(families []*simulate.Family) map[string][]relative {
	byName := map[string][]relative{}
	for _, family := range families {
		for _, member := range family.Members {
			w, _ := workload.Of(member)
			byName[w.GetName()] = append(byName[w.GetName()], relative{w.Object, family})
		}
	}
	return byName
}

func (e *Explainer) find(target Target) (*subject, error) {
	var found []*subject
	var namespaces []string
	for _, r := range e.byName[target.Name] {
		if w, _ := workload.Of(r.Object); w.Kind == target.Kind && (target.Namespace == "" || w.GetNamespace() == target.Namespace) {
			found, namespaces = append(found, choose(e.cluster, r.family, w)), append(namespaces, w.GetNamespace())
		}
	}
	if err := target.unlessOne(namespaces); err != nil {
		return nil, err
	}
	s := found[0]
	s.namedItsNode = s.pod.Spec.NodeName != "" && (!s.exists || workload.IsMirror(s.pod) || target.NamedItsNode(s.pod))
	return s, nil
}

// unlessOne returns an error unless the target was found in just one namespace.
func (t Target) unlessOne(namespaces []string) error {
	name := fmt.Sprintf("%s %q", strings.ToLower(t.Kind), t.Name)
	if len(namespaces) == 0 {
		return fmt.Errorf("%s not found in %s", name, cmp.Or(t.Namespace, "any namespace"))
	}
	if len(namespaces) > 1 {
		return fmt.Errorf("%s is in several namespaces (%s); choose one with -n", name, phrase.Some(namespaces, maxNames))
	}
	return nil
}

// choose picks the pod that most needs explaining: a Pending one, else one that is not ready, and of those the newest.
func choose(cluster *simulate.Cluster, family *simulate.Family, w workload.Workload) *subject {
	s := &subject{workload: family.String(), exists: true}
	if pod, ok := w.Object.(*v1.Pod); ok {
		s.pod = pod
		return s
	}
	if w.Kind == workload.DaemonSet {
		s.daemonSet = w.PodSpec
	}
	pods := slices.DeleteFunc(slices.Clone(family.Pods), func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil || (w.Object != family.Object && !metav1.IsControlledBy(pod, w))
	})
	if len(pods) == 0 {
		admission := simulate.NewAdmission(cluster)
		expansion := admission.Expand(w)
		admission.DropUnmade(expansion.Model)
		s.created = expansion.Created
		s.pod, s.exists, s.remarks = expansion.Model, false, []string{w.String() + " has no pods. This is about one made from its template."}
		if failure := creationFailure(family); failure != "" {
			s.remarks = append(s.remarks, "It can have none: "+failure+".")
		} else if expansion.Refusal != nil {
			s.remarks = append(s.remarks, "It can have none: "+expansion.Refusal.Error()+".")
		}
		return s
	}
	health := func(pod *v1.Pod) int {
		if podutil.IsPodReady(pod) {
			return 2
		}
		return min(len(pod.Spec.NodeName), 1)
	}
	s.pod = slices.MinFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(health(a), health(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	pending := len(slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }))
	s.remarks = []string{fmt.Sprintf("%s has %s: %d placed, %d Pending.", w, phrase.Count(len(pods), "pod"), len(pods)-pending, pending)}
	for _, pod := range pods {
		if spread.IsDetached(pod) {
			s.remarks = append(s.remarks, fmt.Sprintf("One of them, %s, is being moved%s.", pod.Name, cluster.Moves.Destination(pod)))
		}
	}
	return s
}

// creationFailure returns why the API server has refused a ReplicaSet's pods, as for a quota or a missing ServiceAccount.
func creationFailure(family *simulate.Family) string {
	for _, member := range family.Members {
		if set, ok := member.(*appsv1.ReplicaSet); ok {
			for _, condition := range set.Status.Conditions {
				if condition.Type == appsv1.ReplicaSetReplicaFailure {
					return condition.Message
				}
			}
		}
	}
	return ""
}
