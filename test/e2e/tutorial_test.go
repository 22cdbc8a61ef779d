package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shownCommand is a command in a page's console block, with the output that the page shows for it.
type shownCommand struct{ command, output string }

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	prompt       = regexp.MustCompile(`(?m)^\$ `)
	// readOnly commands are repeated until they show what the page does, as a reader would repeat them.
	readOnly = regexp.MustCompile(`^(kubectl get|berth (status|plan|explain))`)
	ageOrNow = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|\b(\d+[ms])+\b`)
	spaces   = regexp.MustCompile(` +`)
	// shellSetup finds the lines that the sandbox tells its user to paste.
	shellSetup = regexp.MustCompile(`(?m)^ +cd .*\n +export .*\n`)
)

func shownCommands(page string) []shownCommand {
	var shown []shownCommand
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, part := range prompt.Split(block[1], -1)[1:] {
			command, output, _ := strings.Cut(part, "\n")
			shown = append(shown, shownCommand{command, output})
		}
	}
	return shown
}

// matches compares all of an output but its ages, times and column widths. In the page, "…" stands for any text.
func (s shownCommand) matches(output string) bool {
	steady := func(text string) string {
		text = spaces.ReplaceAllString(ageOrNow.ReplaceAllString(text, "TIME"), " ")
		return strings.TrimSpace(strings.ReplaceAll(text, " \n", "\n"))
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(steady(s.output)), "…", ".*")
	return regexp.MustCompile("(?s)^" + pattern + "$").MatchString(steady(output))
}

func TestTutorial(t *testing.T) {
	e := setup(t)
	page, err := os.ReadFile(filepath.Join(root, "docs/tutorial.md"))
	e.must(err)
	commands := shownCommands(string(page))
	if len(commands) == 0 || len(commands) != len(prompt.FindAll(page, -1)) {
		t.Fatalf("%d commands are in console blocks, and the page has others or none", len(commands))
	}
	dir := t.TempDir()
	_, greeting := e.startSandbox(dir)
	paste := shellSetup.FindString(greeting)
	if paste == "" {
		t.Fatalf("the sandbox does not say how to use it:\n%s", greeting)
	}
	shell := func(command string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", paste+command)
		cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH")}
		return cmd
	}
	for _, shown := range commands {
		if strings.HasPrefix(shown.command, "berth dashboard") { // It runs until Ctrl-C.
			printed := e.serveDashboard(shell("exec " + shown.command))
			if !shown.matches(printed) {
				t.Errorf("$ %s\nprinted:\n%s", shown.command, printed)
			}
			e.expectPage(printed, "/", "5 of 5", "6 on record", "a month")
			e.expectPage(printed, "/workloads/default/Pod/stock", "cannot run it")
			continue
		}
		try := func() error {
			cmd := shell(shown.command)
			if out, err := cmd.CombinedOutput(); err != nil || !shown.matches(string(out)) {
				return fmt.Errorf("$ %s\nended with %v, and printed:\n%s\nThe page shows:\n%s", shown.command, cmd.ProcessState, out, shown.output)
			}
			return nil
		}
		if readOnly.MatchString(shown.command) {
			e.until(try)
		} else {
			e.must(try())
		}
	}
}
