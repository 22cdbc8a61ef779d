package alerts

import (
	"image"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	hubAlerts       = "BerthNoLeader BerthRegistryFailing BerthSplitOffTarget BerthMovesUndone BerthPauseForgotten"
	schedulerAlerts = hubAlerts + " BerthPodsPlacedUnchecked BerthPodsGated"
	allAlerts       = schedulerAlerts + " BerthWebhookDown BerthWebhookFailing BerthWebhookCertificateExpiring"
)

func TestEachPartIsWatched(t *testing.T) {
	for value, want := range map[string]struct{ alerts, jobs string }{
		"part=scheduler":        {allAlerts, "berth-scheduler berth-webhook"},
		"webhook.enabled=false": {schedulerAlerts, "berth-scheduler"},
		"part=hub":              {hubAlerts, "berth-hub"},
	} {
		t.Run(value, func(t *testing.T) {
			r := render(t, monitored, "--set="+value, "--namespace=elsewhere")
			var names []string
			queries := r.queries(t)
			for _, alert := range r.alerts() {
				names, queries = append(names, alert.Alert), append(queries, alert.Expr)
				expectDocumented(t, alert)
			}
			if got := strings.Join(names, " "); got != want.alerts {
				t.Errorf("got the alerts %s, want %s", got, want.alerts)
			}
			for _, query := range queries {
				expectOwnSeries(t, query, "elsewhere", strings.Fields(want.jobs))
			}
			expectLaidOut(t, r.panels(t))
		})
	}
}

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(root + "/docs/" + name)
	must(t, err)
	return string(text)
}

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^a-z0-9 _-]`)
)

// expectDocumented checks that an alert links to a section which names it, and that the table of alerts has the same link.
func expectDocumented(t *testing.T, alert rule) {
	t.Helper()
	url, anchor, _ := strings.Cut(alert.Annotations["runbook_url"], "#")
	text := page(t, "troubleshooting.md")
	section := slices.IndexFunc(heading.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
	if !strings.HasSuffix(url, "/docs/troubleshooting.md") || section < 0 {
		t.Errorf("%s links to %s#%s, which does not exist", alert.Alert, url, anchor)
	} else if !strings.Contains(heading.Split(text, -1)[section+1], "`"+alert.Alert+"`") {
		t.Errorf("the section %s does not name %s", anchor, alert.Alert)
	}
	if link := "[`" + alert.Alert + "`](troubleshooting.md#" + anchor + ")"; !strings.Contains(page(t, "metrics.md"), link) {
		t.Errorf("docs/metrics.md lacks %s", link)
	}
}

var (
	selector   = regexp.MustCompile(`\b(up|(?:berth|scheduler)_\w+)\b(\{[^}]*\})?`)
	jobMatcher = regexp.MustCompile(`job=~?"([^"]*)"`)
)

// expectOwnSeries checks that a query cannot pick up the series of the stock scheduler, or of another release.
func expectOwnSeries(t *testing.T, query, namespace string, jobs []string) {
	t.Helper()
	selectors := selector.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 {
		t.Errorf("%s reads none of Berth's metrics", query)
	}
	for _, s := range selectors {
		job := jobMatcher.FindStringSubmatch(s[2])
		if job == nil || !strings.Contains(s[2], `namespace="`+namespace+`"`) {
			t.Errorf("%s does not select a namespace and a job", s[0])
			continue
		}
		matches := regexp.MustCompile("^(" + job[1] + ")$").MatchString
		for _, other := range []string{"kube-scheduler", "berth-scheduler", "berth-webhook", "berth-hub"} {
			if matches(other) && !slices.Contains(jobs, other) {
				t.Errorf("%s selects %s", s[0], other)
			}
		}
		if !slices.ContainsFunc(jobs, matches) {
			t.Errorf("%s selects none of %s", s[0], jobs)
		}
	}
}

func expectLaidOut(t *testing.T, panels []panel) {
	t.Helper()
	area := func(p panel) image.Rectangle {
		return image.Rect(0, 0, p.GridPos.W, p.GridPos.H).Add(image.Pt(p.GridPos.X, p.GridPos.Y))
	}
	for i, p := range panels {
		if area(p).Empty() || area(p).Max.X > 24 {
			t.Errorf("%q is at %v", p.Title, area(p))
		}
		for _, earlier := range panels[:i] {
			if earlier.ID == p.ID || area(earlier).Overlaps(area(p)) {
				t.Errorf("%q has the id or the place of %q", p.Title, earlier.Title)
			}
		}
	}
}

func TestNothingIsShippedUnasked(t *testing.T) {
	for name, args := range map[string][]string{
		"by default": nil,
		"to Karmada": {monitored, "--set=part=karmada"},
	} {
		if r := render(t, args...); r.rules != nil || r.dashboard != nil {
			t.Errorf("%s: got the rules %v and the dashboard %v", name, r.rules != nil, r.dashboard != nil)
		}
	}
}

func TestLabelsAndLinks(t *testing.T) {
	defaults := render(t, monitored)
	set := render(t, monitored, "--set=prometheusRule.labels.release=mine,prometheusRule.troubleshootingURL=https://wiki.test/berth,dashboard.labels.board=mine")
	link := func(r release) string { return r.alerts()[0].Annotations["runbook_url"] }
	for _, pair := range [][2]string{
		{link(defaults), "https://github.com/berth-scheduler/berth/blob/main/docs/troubleshooting.md#berth-has-no-leader"},
		{link(set), "https://wiki.test/berth#berth-has-no-leader"},
		{defaults.dashboard.Labels["grafana_dashboard"], "1"},
		{set.dashboard.Labels["board"], "mine"},
		{set.rules.Labels["release"], "mine"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}
