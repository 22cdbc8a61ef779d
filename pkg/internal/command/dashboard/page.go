package dashboard

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

var (
	//go:embed web/*.html
	templates embed.FS
	//go:embed web/page.css
	style string
	//go:embed web/page.js
	script string
)

// contentPolicy allows the page its own style and script, and nothing else. So pictures take their sizes from SVG's
// attributes, and never from a style attribute.
var contentPolicy = fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; img-src data:; base-uri 'none'; form-action 'none'", digest(style), digest(script))

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// page is what the templates are given.
type page struct {
	// report may be nil if Failure says why none could be made.
	*report
	Failure   error
	Overview  bool
	Workloads []*workloadPage
	// PackedOnly is how many workloads have their page in a file, if it has no room for more.
	PackedOnly int

	// The rest is empty in a file.
	Version, Context string
	Lost             error
	LostAt           time.Time
}

// section is a workload's part of a page.
type section struct {
	*workloadPage
	Page *page
}

// With pairs the two, since a template takes one argument.
func (p *page) With(w *workloadPage) section { return section{w, p} }

// draw writes the page as it goes, so that a browser can start on a large one.
// link returns where a workload's page is, or "" if it has none.
func (p *page) draw(out io.Writer, link func(workloadName) string) error {
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"policy": func() string { return contentPolicy },
		"link":   func(namespace, workload string) string { return link(workloadName{namespace, workload}) },
		"caveat": func() string { return price.Caveat },
		"number": number, "count": count, "money": money, "cores": cores, "percent": savings.Percent, "some": phrase.Some,
		"clock":    func(t time.Time) string { return t.Local().Format("Jan 2, 15:04:05") },
		"zone":     func(t time.Time) string { return t.Local().Format("MST") },
		"timeline": timelineOf, "outcome": outcomeOf, "cause": causeOf, "split": splitOf, "shares": sharesOf, "costs": costsOf,
		"tally": tally, "blockers": blockersOf, "source": sourceOf, "named": named,
	}).ParseFS(templates, "web/*.html")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	return cmp.Or(t.Execute(cleaner{buffered}, p), buffered.Flush())
}

// cleaner keeps a name from reordering the text around it, as the templates keep it from being markup.
// They write each value whole, so no character is cut in two.
type cleaner struct{ out *bufio.Writer }

func (c cleaner) Write(text []byte) (n int, err error) {
	for line := range strings.Lines(string(text)) {
		words := strings.TrimSuffix(line, "\n")
		_, _ = c.out.WriteString(render.Clean(words)) // An error shows at the next write too.
		_, err = c.out.WriteString(line[len(words):])
	}
	return len(text), err
}

func number(n int) string { return humanize.Comma(int64(n)) }

// count is phrase.Count with thousands marked.
func count(n int, noun string) string {
	_, noun, _ = strings.Cut(phrase.Count(n, noun), " ")
	return number(n) + " " + noun
}

func cores(milliCPU int64) string { return humanize.Commaf(float64(milliCPU) / 1000) }

// money leaves the cents off a large amount.
func money(amount price.Amount) string {
	if amount >= 100 {
		return humanize.Commaf(math.Round(float64(amount)))
	}
	return amount.String()
}
