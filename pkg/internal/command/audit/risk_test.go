package audit

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhatOnlyBerthKeepsInPlace(t *testing.T) {
	const (
		safe, now, later = "[] []", "[linux/arm64] []", "[] [linux/arm64]"
		berths, onAMD64  = "spec: {schedulerName: berth}", "spec: {nodeSelector: {kubernetes.io/arch: amd64}}"
	)
	record := f.Annotation(apis.AnnotationConstrained, `{"nodeSelector": {"kubernetes.io/arch": "amd64"}}`)
	labelled := func(label string) f.Objects { return f.Objects{f.Namespace("default", f.Label(label, "enabled"))} }
	// web has one pod, to which a webhook has done something.
	web := func(template []string, admitted ...string) f.Objects {
		d := f.Deployment("web", 1, f.AMD64Only, append(template, f.Stock)...)
		return append(f.Running(d), f.Replica(d, 0, append(admitted, f.On("amd"))...))
	}
	tainted := f.Objects{f.Node("amd"), f.ARMNode("arm", f.Tainted(v1.TaintEffectNoSchedule))}
	tolerating := []string{berths, "spec: {tolerations: [{key: team, operator: Exists}]}", f.Annotation(apis.AnnotationTolerations, `[{"key": "team", "operator": "Exists"}]`)}
	for name, tc := range map[string]struct {
		objects []f.Objects
		want    string
	}{
		"it names Berth":              {[]f.Objects{mixed, f.Running(f.Deployment("web", 1, f.AMD64Only), "amd")}, later},
		"built for both":              {[]f.Objects{mixed, f.Running(f.Deployment("web", 1, f.Multi), "amd")}, safe},
		"its own selector":            {[]f.Objects{mixed, web([]string{onAMD64}, berths)}, safe},
		"handed over":                 {[]f.Objects{mixed, labelled(apis.LabelSchedule), web(nil, berths, onAMD64, record)}, later},
		"no longer handed over":       {[]f.Objects{mixed, web(nil, berths, onAMD64, record)}, now},
		"constrained in its pods":     {[]f.Objects{mixed, labelled(apis.LabelConstrain), web(nil, onAMD64, record)}, later},
		"no longer constrained":       {[]f.Objects{mixed, web(nil, onAMD64, record)}, now},
		"constrained in its template": {[]f.Objects{mixed, web([]string{onAMD64, record})}, safe},
		"a toleration of Berth's":     {[]f.Objects{tainted, labelled(apis.LabelSchedule), web(nil, tolerating...)}, safe},
		"one of its own":              {[]f.Objects{tainted, labelled(apis.LabelSchedule), web(nil, tolerating[:2]...)}, later},
		"an operator's pod":           {[]f.Objects{mixed, {f.Pod("db-0", f.AMD64Only, f.On("amd"), onAMD64, record, f.OwnedBy("example.com/v1", "Cluster", "db"))}}, later},
		"a pod that nobody remakes":   {[]f.Objects{mixed, {f.Pod("p", f.AMD64Only, f.On("amd"))}}, safe},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, text := run(t, nil, tc.objects...)
			w := result.Workloads[0]
			if got := fmt.Sprint(w.AtRiskOn, w.AtRiskWithoutBerth); got != tc.want {
				t.Errorf("at risk now and without Berth: %s, want %s", got, tc.want)
			}
			if tc.want == later {
				f.Expect(t, text, "Without Berth, 1 workload could be misplaced", "default "+w.Workload+" could then land on linux/arm64")
			} else {
				f.Expect(t, text, "!Without Berth")
			}
		})
	}
}
