package admission

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// repeated lists an item so many times, with its index in place of each #.
func repeated(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestNoRequestCostsASecondOfCPU(t *testing.T) {
	const (
		main    = `{"name": "main", "image": "` + amd64Only + `"}`
		tiny    = `{"containers": [{"resources": {"requests": {"cpu": "1e-100000000"}}}]}`
		changed = "JSONPatch"
	)
	withSpec := func(fields string) string { return `{"spec": {"template": {"spec": ` + fields + `}}}` }
	beside := func(fields string) string { return withSpec(`{"containers": [` + main + `], ` + fields + `}`) }
	recorded := func(metadata string) string {
		return `{"metadata": {` + metadata + `}, "spec": {"template": {"metadata": {"annotations": {"berth.dev/constrained": "{}"}}, "spec": {"containers": [` + main + `]}}}}`
	}
	applied := func(file string) string {
		return recorded(fmt.Sprintf(`"annotations": {"kubectl.kubernetes.io/last-applied-configuration": %q}`, file))
	}
	terms := func(list string) string {
		return beside(`"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [` + list + `]}}}`)
	}
	// Two copies of an object must fit in a request.
	const values, megabytes = maxValues/2 - 100, 3 << 20
	long, ownImages := strings.Repeat("x", megabytes), repeated(maxImages, `{"name": "c#", "image": "mirror.test/app:#"}`)
	for name, c := range map[string]struct{ object, want string }{
		"a tiny quantity":       {withSpec(tiny), "exponent past the limit"},
		"a huge quantity":       {beside(`"volumes": [{"emptyDir": {"sizeLimit": 1e100000000}}]`), "exponent past the limit"},
		"a long quantity":       {beside(`"overhead": {"cpu": "` + strings.Repeat("9", megabytes) + `"}`), "longer than the limit"},
		"one that was applied":  {applied(withSpec(tiny)), changed},
		"one in capitals":       {applied(withSpec(strings.ToUpper(tiny))), changed},
		"a long applied file":   {applied(withSpec(`{"containers": [` + repeated(80_000, "{}") + `]}`)), changed},
		"many quantities":       {beside(`"overhead": {` + repeated(values, `"r#": "1.234567890123456789012345678901234567890e-99"`) + `}`), changed},
		"a million containers":  {withSpec(`{"containers": [` + repeated(1_000_000, "{}") + `]}`), "413 "},
		"many containers":       {withSpec(`{"containers": [` + repeated(values/2, "{}") + `]}`), "containers and image volumes"},
		"many debuggers":        {beside(`"ephemeralContainers": [` + repeated(values/2, "{}") + `]`), "containers and image volumes"},
		"many images":           {withSpec(`{"containers": [` + repeated(values/3, `{"image": "mirror.test/app:#"}`) + `]}`), "containers and image volumes"},
		"many volumes":          {beside(`"volumes": [` + repeated(values/2, "{}") + `]`), changed},
		"many pull secrets":     {beside(`"imagePullSecrets": [` + repeated(values/3, `{"name": "s#"}`) + `]`), "pull secrets"},
		"the most of both":      {withSpec(`{"containers": [` + ownImages + `], "imagePullSecrets": [` + repeated(maxPullSecrets, `{"name": "s#"}`) + `]}`), "are unknown"},
		"a long image":          {withSpec(`{"containers": [{"image": "` + long + `"}]}`), "a name"},
		"a long pull secret":    {withSpec(`{"containers": [` + ownImages + `], "imagePullSecrets": [{"name": "` + long + `"}]}`), "a name"},
		"a long variable":       {withSpec(`{"containers": [{"image": "` + amd64Only + `", "env": [{"value": "` + strings.Repeat(",", megabytes) + `"}]}]}`), changed},
		"a long list to skip":   {`{"spec": {"template": {"metadata": {"annotations": {"berth.dev/skip-platform-check": "` + strings.Repeat("cc ", megabytes/3) + `"}}, "spec": {"containers": [` + ownImages + `]}}}}`, "annotations"},
		"many terms":            {terms(repeated(values/5, `{"matchExpressions": [{"key": "example.com/k#"}]}`)), "affinity"},
		"the most terms":        {terms(repeated(maxAffinityBytes/16, `{"matchExpressions": [{"key": "k#"}]}`)), changed},
		"many managers":         {recorded(`"managedFields": [` + repeated(values/5, `{"operation": "Apply", "fieldsV1": {"f:spec": {}}}`) + `]`), changed},
		"a manager's long list": {recorded(`"managedFields": [{"operation": "Apply", "fieldsV1": {"f:spec": {"f:template": {"f:spec": {"f:affinity": {"f:nodeAffinity": {"x": "` + long[:maxManagedBytes-200] + `"}}}}}}}]`), changed},
		"a longer one":          {recorded(`"managedFields": [{"fieldsV1": {"x": "` + long + `"}}]`), "managedFields"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			for _, old := range []string{recorded(""), strings.Replace(c.object, `"template": {`, `"template": {"metadata": {"name": "old"}, `, 1)} {
				body := fmt.Appendf(nil, `{"kind": "AdmissionReview", "request": {"operation": "UPDATE", "namespace": "shop",
					"kind": {"group": "apps", "version": "v1", "kind": "DaemonSet"}, "object": %s, "oldObject": %s}}`, strings.Replace(c.object, `"template": {`, `"template": {"metadata": {"name": "new"}, `, 1), old)
				before := cpuTime(t)
				answer := w.serve(http.MethodPost, constrainRoute, runtime.ContentTypeJSON, body)
				took, got := cpuTime(t)-before, fmt.Sprint(answer.Code, " ", answer.Body)
				if took > time.Second || !strings.Contains(got, c.want) || (answer.Code == http.StatusOK && !strings.Contains(got, `"allowed":true`)) {
					t.Errorf("%v for %.300s, want %s", took, got, c.want)
				}
			}
		})
	}
}
