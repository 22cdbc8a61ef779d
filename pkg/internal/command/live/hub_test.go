package live

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	workGroup, clusterGroup = "/apis/work.karmada.io", "/apis/cluster.karmada.io"
	clustersPath            = clusterGroup + "/v1alpha1/clusters"
)

func (a answers) with(more answers) answers {
	all := maps.Clone(a)
	maps.Copy(all, more)
	return all
}

func TestOnlyAServerThatSaysSoIsAHub(t *testing.T) {
	for answer, want := range map[string]bool{"{}": true, "": false, forbidden: false, broken: false} {
		r := answers{workGroup: answer, clusterGroup: answer}.reader(t)
		if got := r.IsHub(t.Context()); got != want {
			t.Errorf("%q: got %v", answer, got)
		}
		expectNote(t, r, "")
	}
}

func TestWhatAHubCannotBeReadWithout(t *testing.T) {
	const bindings, policies = workGroup + "/v1alpha2/namespaces/shop/resourcebindings", "/apis/berth.dev/v1alpha1/schedulepolicies"
	whole := answers{bindings: list("web-deployment"), clustersPath: list("a"), policies: list("shop")}
	for name, tc := range map[string]struct {
		refused answers
		decides bool
		want    string
	}{
		"all":                    {nil, true, "1 1 1 [] <nil>"},
		"bindings":               {answers{bindings: forbidden}, false, "its resourcebindings cannot be listed"},
		"clusters, to report":    {answers{clustersPath: forbidden}, false, "1 0 1 [no permission to list clusters"},
		"clusters, to decide":    {answers{clustersPath: forbidden}, true, "its clusters cannot be listed"},
		"policies, to decide":    {answers{policies: forbidden}, true, "its schedulepolicies cannot be listed"},
		"no CRD means no policy": {answers{policies: ""}, true, "1 1 0 [] <nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			r := whole.with(tc.refused).reader(t)
			hub, err := r.ReadHub(t.Context(), HubScope{Namespaces: []string{"shop"}, Decides: tc.decides})
			f.Expect(t, fmt.Sprint(len(hub.Bindings), len(hub.Clusters), len(hub.Objects.Policies), r.Notes(), err), tc.want)
		})
	}
}

func TestAMemberIsReadWholeOrNotAtAll(t *testing.T) {
	const proxy = clustersPath + "/a/proxy"
	whole := answers{}
	for _, path := range []string{"/api/v1/nodes", "/api/v1/pods", "/api/v1/namespaces", "/apis/node.k8s.io/v1/runtimeclasses", "/apis/scheduling.k8s.io/v1/priorityclasses"} {
		whole[proxy+path] = list("one")
	}
	member, err := whole.reader(t).readMember(t.Context(), "a")
	f.Must(t, err)
	if got := len(member.Objects()); got != len(whole) {
		t.Errorf("got %d objects, want %d", got, len(whole))
	}
	for path := range whole {
		if _, err := whole.with(answers{path: forbidden}).reader(t).readMember(t.Context(), "a"); err == nil {
			t.Errorf("no error without %s", path)
		}
	}
}

func TestAHungMemberIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(server.Close)
	r, err := NewReader(&rest.Config{Host: server.URL, Timeout: 50 * time.Millisecond})
	f.Must(t, err)
	_, err = r.readMember(t.Context(), "a")
	f.Expect(t, fmt.Sprint(err), "no answer within 50ms")
}
