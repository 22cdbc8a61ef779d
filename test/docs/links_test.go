// Package docs tests the README and the manual.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors lists a page's anchors as GitHub makes them.
func anchors(page []byte) []string {
	var all []string
	seen := map[string]int{}
	for _, match := range heading.FindAllSubmatch(fenced.ReplaceAll(page, nil), -1) {
		title := strings.ToLower(link.ReplaceAllString(string(match[1]), ""))
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

// brokenLinks lists a page's relative links that lead to no file or no heading.
func brokenLinks(t *testing.T, files fs.FS, name string) []string {
	t.Helper()
	page, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	var broken []string
	prose := codeSpan.ReplaceAll(fenced.ReplaceAll(page, nil), nil)
	for _, match := range link.FindAllStringSubmatch(string(prose), -1) {
		if target := match[1]; !strings.Contains(target, "://") && !resolves(files, name, target) {
			broken = append(broken, target)
		}
	}
	return broken
}

func resolves(files fs.FS, from, target string) bool {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	name := from
	if file != "" {
		name = path.Join(path.Dir(from), file)
	}
	if !hasAnchor {
		_, err := fs.Stat(files, name)
		return err == nil
	}
	page, err := fs.ReadFile(files, name)
	return err == nil && slices.Contains(anchors(page), anchor)
}

func TestLinksResolve(t *testing.T) {
	repository := os.DirFS("../..")
	pages, err := fs.Glob(repository, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, target := range brokenLinks(t, repository, page) {
			t.Errorf("%s: the link to %s leads nowhere", page, target)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"README.md": {Data: []byte("# `pause`, resume\n## Limits\n## Limits\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte("# A 20/80 split\n[1](#a-2080-split) [2](../README.md#pause-resume) [3](../README.md#limits-1) [4](../docs)\n" +
			"[5](https://example.com/x) `[6](code)` [7](b.md) [8](#limits) [`9`](../README.md#comment)\n")},
	}
	if got, want := brokenLinks(t, files, "docs/a.md"), []string{"b.md", "#limits", "../README.md#comment"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
