package upstream

import (
	"context"
	"errors"
	"slices"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"k8s.io/utils/ptr"
)

type sampling struct {
	framework.Framework
	percentage *int32
}

func (s sampling) PercentageOfNodesToScore() *int32 { return s.percentage }

func TestSearchTwice(t *testing.T) {
	const narrow, full = "first try", "full"
	for name, tc := range map[string]struct {
		enough, found int
		global        int32
		ofProfile     *int32
		nominated     string
		want          []string
	}{
		"nothing narrows":          {want: []string{narrow}},
		"enough nodes":             {enough: 2, found: 2, want: []string{narrow}},
		"too few nodes":            {enough: 2, found: 1, want: []string{narrow, full}},
		"no node":                  {enough: 1, want: []string{narrow, full}},
		"a sample of a set size":   {global: 10, want: []string{full}},
		"the profile's sample":     {ofProfile: ptr.To[int32](10), want: []string{full}},
		"the profile's default":    {global: 10, ofProfile: ptr.To[int32](0), want: []string{narrow}},
		"a pod that has preempted": {nominated: "a1", want: []string{full}},
	} {
		var searches []string
		sched := &scheduler.Scheduler{}
		sched.SchedulePod = func(_ context.Context, _ framework.Framework, state fwk.CycleState, _ *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
			try := FirstTryOf(state)
			if try == nil {
				searches = append(searches, full)
				return scheduler.ScheduleResult{SuggestedHost: full}, nil
			}
			searches, try.Enough = append(searches, narrow), tc.enough
			if tc.found == 0 {
				return scheduler.ScheduleResult{SuggestedHost: narrow}, errors.New("no node fits")
			}
			return scheduler.ScheduleResult{SuggestedHost: narrow, FeasibleNodes: tc.found}, nil
		}
		SearchTwice(sched, tc.global, nil)
		pod := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: st.MakePod().NominatedNodeName(tc.nominated).Obj()}}
		result, _ := sched.SchedulePod(t.Context(), sampling{percentage: tc.ofProfile}, NewCycleState(), pod)
		if !slices.Equal(searches, tc.want) || result.SuggestedHost != tc.want[len(tc.want)-1] {
			t.Errorf("%s: it searched %q, and answered with the %s", name, searches, result.SuggestedHost)
		}
	}
}
