package evidence_test

import (
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// States of a container, as kubelets report them.
const (
	atOnce    = "startedAt: 2026-01-01T11:59:50Z, finishedAt: 2026-01-01T11:59:51Z"
	wrong     = "{terminated: {reason: Error, exitCode: 255, " + atOnce + "}}"
	backOff   = "state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s}}, lastState: "
	noMatch   = `state: {waiting: {reason: ErrImagePull, message: 'failed to pull and unpack image "r.test/app:1": no match for platform in manifest: not found'}}`
	badFormat = backOff + `{terminated: {reason: StartError, exitCode: 128, message: "exec /app: exec format error", finishedAt: 2026-01-01T11:59:51Z}}`
	justNow   = "state: {running: {startedAt: 2026-01-01T11:59:59Z}}"
	longAgo   = "state: {running: {startedAt: 2026-01-01T11:00:00Z}}"
	app       = "r.test/app:1"
)

func status(fields string) string {
	return "status: {containerStatuses: [{name: main, " + fields + "}]}"
}

func TestSigns(t *testing.T) {
	pull := func(message string) string {
		return "state: {waiting: {reason: ImagePullBackOff, message: '" + message + "'}}"
	}
	for name, tc := range map[string]struct {
		status, pod string
		want        evidence.Sign
	}{
		"being created":                {status: "state: {waiting: {reason: ContainerCreating}}", want: evidence.Silent},
		"ready":                        {status: "ready: true, " + longAgo, want: evidence.Ran},
		"ready for a moment":           {status: "ready: true, " + justNow, want: evidence.JustReady},
		"ready by a probe":             {status: "ready: true, " + justNow, pod: "spec: {containers: [{name: main, readinessProbe: {}}]}", want: evidence.Ran},
		"completed":                    {status: "state: {terminated: {exitCode: 0}}", want: evidence.Ran},
		"just started":                 {status: justNow, want: evidence.Silent},
		"running and not ready":        {status: longAgo, want: evidence.Lasted},
		"ready between two quick ends": {status: "ready: true, " + justNow + ", lastState: " + wrong, want: evidence.Silent},
		"ready long after a quick end": {status: "ready: true, " + longAgo + ", lastState: " + wrong, want: evidence.Ran},

		"containerd":      {status: noMatch, want: evidence.NoManifest},
		"CRI-O, a list":   {status: pull(`no image found in manifest list for architecture "arm64", variant "v8", OS "linux"`), want: evidence.NoManifest},
		"CRI-O, an index": {status: pull(`no image found in image index for architecture arm64`), want: evidence.NoManifest},
		"Docker":          {status: pull(`no matching manifest for linux/arm64/v8 in the manifest list entries`), want: evidence.NoManifest},
		"another OS":      {status: pull(`image operating system "linux" cannot be used on this platform`), want: evidence.NoManifest},
		"a volume's, or its own": {
			status: pull("get image config descriptor: no match for platform in manifest sha256:46ea: not found"),
			pod:    "spec: {volumes: [{name: data, image: {reference: data}}]}", want: evidence.OtherFailure,
		},
		"a denied pull":        {status: pull(`403 Forbidden`), want: evidence.OtherFailure},
		"a denial after a run": {status: pull(`403 Forbidden`) + ", lastState: " + wrong, want: evidence.OtherFailure},
		"a missing ConfigMap":  {status: "state: {waiting: {reason: CreateContainerConfigError}}", want: evidence.OtherFailure},

		"a failed start":                {status: badFormat, want: evidence.BadFormat},
		"the log as the message":        {status: `state: {terminated: {reason: Error, exitCode: 255, message: "exec /app: exec format error", ` + atOnce + `}}`, want: evidence.BadFormat},
		"those words after a long run":  {status: `state: {terminated: {reason: Error, exitCode: 1, message: exec format error, startedAt: 2026-01-01T11:00:00Z, finishedAt: 2026-01-01T11:59:51Z}}`, want: evidence.OtherFailure},
		"a shell's words":               {status: `state: {terminated: {reason: Error, exitCode: 126, message: "sh: /tool: Exec format error", ` + atOnce + `}}`, want: evidence.QuickExit},
		"a Go program's words":          {status: `state: {terminated: {reason: Error, exitCode: 1, message: "fork/exec /tool: exec format error", ` + atOnce + `}}`, want: evidence.QuickExit},
		"an old runc's words":           {status: `state: {terminated: {reason: Error, exitCode: 1, message: "standard_init_linux.go:228: exec user process caused: exec format error", ` + atOnce + `}}`, want: evidence.BadFormat},
		"crun's words":                  {status: `state: {terminated: {reason: Error, exitCode: 1, message: "exec container process '/app': Exec format error", ` + atOnce + `}}`, want: evidence.BadFormat},
		"an exit at once":               {status: backOff + wrong, want: evidence.QuickExit},
		"one with the program's words":  {status: "state: {terminated: {reason: Error, exitCode: 1, message: no database, " + atOnce + "}}", want: evidence.OtherFailure},
		"one with another code":         {status: "state: {terminated: {reason: Error, exitCode: 2, " + atOnce + "}}", want: evidence.OtherFailure},
		"out of memory":                 {status: "state: {terminated: {reason: OOMKilled, exitCode: 1, " + atOnce + "}}", want: evidence.OtherFailure},
		"a later exit":                  {status: "state: {terminated: {reason: Error, exitCode: 255, startedAt: 2026-01-01T11:59:40Z, finishedAt: 2026-01-01T11:59:51Z}}", want: evidence.OtherFailure},
		"a script from a volume":        {status: badFormat, pod: "spec: {containers: [{name: main, image: x, command: [/scripts/run], volumeMounts: [{mountPath: /scripts/}]}]}", want: evidence.OtherFailure},
		"a program beside a volume":     {status: badFormat, pod: "spec: {containers: [{name: main, image: x, command: [/scripts2/run], volumeMounts: [{mountPath: /scripts}]}]}", want: evidence.BadFormat},
		"Wasm that crun could not run":  {status: badFormat, pod: f.Annotation("run.oci.handler", "wasm"), want: evidence.OtherFailure},
		"the image before an edit":      {status: "image: r.test/app:0, " + badFormat, pod: "metadata: {generation: 2}", want: evidence.Silent},
		"the same image after any edit": {status: "image: r.test/app:1, " + badFormat, pod: "metadata: {generation: 2}", want: evidence.BadFormat},
	} {
		reports := slices.Collect(evidence.Reports(f.Pod("p", app, tc.pod, status(tc.status)), noon))
		if len(reports) != 1 || reports[0].Sign != tc.want {
			t.Errorf("%s: got %+v, want sign %d", name, reports, tc.want)
		}
	}
}

func TestAVolumesPullIsNotBlamedOnItsContainer(t *testing.T) {
	pod := f.Pod("p", "other", "spec: {volumes: [{name: data, image: {reference: r.test/app:1}}]}", status(noMatch))
	if r := slices.Collect(evidence.Reports(pod, noon))[0]; r.Sign != evidence.NoManifest || r.Image != app {
		t.Errorf("%+v", r)
	}
}

func TestDigest(t *testing.T) {
	for id, want := range map[string]string{
		"r.test/app@sha256:a": "sha256:a", "docker-pullable://r.test/app@sha256:a": "sha256:a",
		"sha256:a": "", "docker.io/library/import-2026@sha256:a": "", "": "",
	} {
		if got := slices.Collect(evidence.Reports(f.Pod("p", app, status("imageID: '"+id+"'")), noon))[0].Digest(); got != want {
			t.Errorf("%q gives %q, want %q", id, got, want)
		}
	}
}
