package autoscaler

import (
	"context"
	"errors"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func status(namespace, updated string) *v1.ConfigMap {
	return &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: statusName, Annotations: map[string]string{lastUpdated: updated}}}
}

func TestWhichStatusIsBelieved(t *testing.T) {
	const fresh = "2026-09-15 04:05:52.354884346 +0000 UTC"
	for _, tc := range []struct {
		namespace, updated string
		want               bool
	}{
		{"kube-system", fresh, true},
		{"cluster-autoscaler", fresh, true},
		{"shop", fresh, false},
		{"kube-system", "2026-09-15 03:55:00 +0000 UTC", false},
		{"kube-system", "in another form", true},
	} {
		if got := showsLife(status(tc.namespace, tc.updated), time.Date(2026, 9, 15, 4, 6, 0, 0, time.UTC)); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}

func serving(list runtime.Object, err error, changes watch.Interface) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return list, err },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return changes, nil },
	}
}

func TestAutoscalersComeAndGo(t *testing.T) {
	pools, statuses, answers := watch.NewFake(), watch.NewFake(), make(chan Found)
	d := newDetector(serving(&metav1.PartialObjectMetadataList{}, nil, pools), serving(&v1.ConfigMapList{}, nil, statuses), func(f Found) { answers <- f })
	pool := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	for i, step := range []struct {
		do   func()
		want Found
	}{
		{func() { go d.Run(t.Context()) }, Found{}},
		{func() { pools.Add(pool) }, Found{Karpenter: true}},
		{func() { statuses.Add(status("kube-system", time.Now().Format(updatedLayout))) }, Found{true, true}},
		{func() { pools.Delete(pool) }, Found{ClusterAutoscaler: true}},
		{func() { statuses.Modify(status("kube-system", time.Now().Add(-time.Hour).Format(updatedLayout))) }, Found{}},
	} {
		step.do()
		if got := <-answers; got != step.want {
			t.Fatalf("step %d: got %+v, want %+v", i, got, step.want)
		}
	}
}

func TestAKindThatCannotBeListedHoldsNothingUp(t *testing.T) {
	for _, err := range []error{apierrors.NewNotFound(nodePools.GroupResource(), ""), apierrors.NewForbidden(nodePools.GroupResource(), "", errors.New("no role"))} {
		running := &v1.ConfigMapList{Items: []v1.ConfigMap{*status("kube-system", "")}}
		d := newDetector(serving(nil, err, nil), serving(running, nil, watch.NewFake()), nil)
		go d.Run(t.Context())
		if cache.WaitForCacheSync(t.Context().Done(), d.HasSettled); d.Found() != (Found{ClusterAutoscaler: true}) {
			t.Errorf("%v: got %+v", err, d.Found())
		}
	}
}
