package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// answers holds an API server's bodies by path. A status in place of a body refuses, and any other path is not found.
type answers map[string]string

const (
	forbidden = "403"
	broken    = "500"

	configPath = "/api/v1/namespaces/berth-system/configmaps/berth"
)

func (a answers) reader(t *testing.T) *Reader {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		if page := r.URL.Query().Get("continue"); page != "" {
			path += "?" + page
		}
		if status, refused := map[string]int{"": 404, forbidden: 403, broken: 500}[a[path]]; refused {
			w.WriteHeader(status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, a[path])
	}))
	t.Cleanup(server.Close)
	reader, err := NewReader(&rest.Config{Host: server.URL})
	f.Must(t, err)
	return reader
}

func list(name string) string {
	return fmt.Sprintf(`{"items": [{"metadata": {"name": %q, "managedFields": [{"manager": "kubectl"}]}}]}`, name)
}

func expectNote(t *testing.T, r *Reader, want string) {
	t.Helper()
	if notes := r.Notes(); len(notes) != min(len(want), 1) || !strings.Contains(strings.Join(notes, ""), want) {
		t.Errorf("got the notes %q, want %q", notes, want)
	}
}

func TestReadTakesWhatTheUserMayList(t *testing.T) {
	const nodes = "/api/v1/nodes"
	shop, room := Scope{Namespace: "shop"}, Scope{Namespace: "shop", Room: true}
	devices := answers{"/apis/resource.k8s.io/v1/resourceslices": list("slice"), "/apis/resource.k8s.io/v1/devicetaintrules": list("rule")}
	for name, tc := range map[string]struct {
		server     answers
		scope      Scope
		want, note string
	}{
		"one namespace":       {answers{allPods: list("all"), shopPods: list("own"), nodes: list("node")}, shop, "node:1 own:1", ""},
		"room needs all pods": {answers{allPods: list("all"), shopPods: list("own")}, room, "all:1", ""},
		"room needs devices":  {devices, room, "rule:1 slice:1", ""},
		"only room does":      {devices, shop, "", ""},
		"policies":            {answers{"/apis/berth.dev/v1alpha1/schedulepolicies": list("policy")}, shop, "policy:1", ""},
		"every page":          {answers{nodes: `{"metadata": {"continue": "2"}, "items": [{"metadata": {"name": "first"}}]}`, nodes + "?2": list("second")}, shop, "first:1 second:1", ""},
		"only the own pods":   {answers{allPods: forbidden, shopPods: list("own")}, room, "own:1", "nodes look emptier than they are"},
		"no pods":             {answers{allPods: forbidden, shopPods: forbidden}, room, "", "no permission to list pods, so no running pod is known"},
		"no nodes":            {answers{nodes: forbidden, shopPods: list("own")}, shop, "own:1", "no permission to list nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := tc.server.reader(t)
			cluster, err := r.Read(t.Context(), tc.scope)
			f.Must(t, err)
			var names []string
			for _, obj := range cluster.Objects() {
				object := obj.(metav1.Object)
				names = append(names, object.GetName())
				if len(object.GetManagedFields()) > 0 {
					t.Errorf("%s kept its managed fields", object.GetName())
				}
			}
			if got := f.Count(names); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			expectNote(t, r, tc.note)
		})
	}
	_, err := answers{nodes: broken}.reader(t).Read(t.Context(), shop)
	f.Expect(t, fmt.Sprint(err), "listing nodes")
}

func installed(imageArgs string) answers {
	text := `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
  profiles: [{schedulerName: mine, pluginConfig: [{name: ImagePlatform, args: {` + imageArgs + `}}]}]}`
	body, _ := json.Marshal(v1.ConfigMap{Data: map[string]string{"config.yaml": text}})
	return answers{configPath: string(body)}
}

func TestConfig(t *testing.T) {
	for name, tc := range map[string]struct {
		server     answers
		want, note string
	}{
		"installed":     {installed("onLookupFailure: Hold"), "profile mine, Hold", ""},
		"not installed": {nil, "profile berth, Allow", ""},
		"forbidden":     {answers{configPath: forbidden}, "profile berth, Allow", "default configuration is used"},
		"unreachable":   {answers{configPath: broken}, "reading the cluster", ""},
		"invalid":       {installed("misspelt: 1"), "configmaps berth-system/berth (or give --config)", ""},
		"with a login":  {installed("onLookupFailure: Hold, dockerConfigFile: /etc/passwd"), "profile mine, Hold", "your docker login stands in"},
		"with programs": {installed("credentialProviders: {configFile: /tmp/c, binDir: /bin}"), "profile mine, Allow", "your docker login stands in"},
	} {
		t.Run(name, func(t *testing.T) {
			r := tc.server.reader(t)
			c, err := r.Config(t.Context())
			expectNote(t, r, tc.note)
			if err != nil {
				f.Expect(t, err.Error(), tc.want)
				return
			}
			args, err := config.DecodeImagePlatformArgs(configfile.Args(&c.Profiles[0], imageplatform.Name))
			f.Must(t, err)
			f.Expect(t, fmt.Sprintf("profile %s, %s", c.Profiles[0].SchedulerName, args.OnLookupFailure), tc.want)
			if file := cmp.Or(args.DockerConfigFile, args.CredentialProviders.ConfigFile, args.CredentialProviders.BinDir); file != "" {
				t.Errorf("the cluster chose the local file %s", file)
			}
		})
	}
}

func TestAPauseIsLookedForWhereTheSchedulerIs(t *testing.T) {
	const (
		paused         = `{"metadata": {"annotations": {"berth.dev/paused-since": "noon"}}}`
		inOps          = `{"items": [{"metadata": {"namespace": "ops"}}]}`
		usual, ops     = "/api/v1/namespaces/berth-system", "/api/v1/namespaces/ops"
		allDeployments = "/apis/apps/v1/deployments"
		binding        = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/berth-scheduler"
		toOps          = `{"subjects": [{"kind": "ServiceAccount", "namespace": "ops"}]}`
	)
	for name, tc := range map[string]struct {
		server answers
		want   string
	}{
		"outside the cluster":           {answers{usual: paused}, "noon"},
		"in another namespace":          {answers{binding: toOps, ops: paused}, "noon"},
		"marked where it is not":        {answers{binding: toOps, ops: "{}", usual: paused}, ""},
		"beside a tenant's namesake":    {answers{allDeployments: inOps, ops: "{}", usual: paused}, "noon"},
		"marked at a tenant's namesake": {answers{binding: forbidden, allDeployments: inOps, ops: paused}, ""},
		"for a reader of neither":       {answers{binding: forbidden, allDeployments: forbidden, usual: paused}, "noon"},
	} {
		if got := tc.server.reader(t).PausedSince(t.Context()); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestWhatIsForbiddenIsNotedOnce(t *testing.T) {
	r := answers{"/api/v1/namespaces/shop/secrets/pull": forbidden}.reader(t)
	for _, name := range []string{"pull", "pull", "missing"} {
		if _, err := r.Secret(t.Context(), "shop", name); err == nil {
			t.Errorf("got the Secret %s", name)
		}
	}
	expectNote(t, r, "no permission to get secrets in namespace shop")

	r = answers{"/metrics": forbidden}.reader(t)
	f.Must(t, r.FollowGates(t.Context()))
	expectNote(t, r, "no permission to get /metrics")
}

func TestNames(t *testing.T) {
	r := answers{"/api/v1/namespaces/shop/pods": list("pod"), "/api/v1/nodes": list("node")}.reader(t)
	if got := r.Names(t.Context(), "pods", "shop"); !slices.Equal(got, []string{"pod"}) {
		t.Errorf("got %q", got)
	}
}

func TestNamedItsNode(t *testing.T) {
	for entry, want := range map[string]bool{
		`{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}`:                          true,
		`{"fieldsV1": {"f:spec": {"f:containers": {}}}}`:                        false,
		`{"fieldsV1": {"f:spec": {"f:nodeName": {}}}, "subresource": "status"}`: false,
		`{}`: false,
	} {
		r := answers{"/api/v1/namespaces/default/pods/p": `{"metadata": {"managedFields": [` + entry + `]}}`}.reader(t)
		if got := r.NamedItsNode(t.Context(), f.Pod("p", f.Multi)); got != want {
			t.Errorf("%s: got %t", entry, got)
		}
	}
}
