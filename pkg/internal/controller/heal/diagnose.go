package heal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
)

const (
	// logBytes holds the one line that a runtime writes when it cannot execute a program.
	logBytes   int64 = 256
	logTimeout       = 3 * time.Second
	// logMaxAge is how long one pod's log speaks for its peers on the platform. One that shows a known digest to run does for longer.
	logMaxAge       = 15 * time.Second
	ownOutputMaxAge = time.Hour
	// logGone is what a kubelet serves, with no error, for a container that it has just removed.
	logGone = "unable to retrieve container logs"
)

// finding is what a log says.
type finding int

const (
	unread finding = iota
	badFormat
	// toolFailed is a program, such as a shell, that says it could not execute another.
	toolFailed
	// ownOutput is anything else, or nothing: the runtime did execute the program.
	ownOutput
)

type logResult struct {
	finding finding
	until   time.Time
	// digest is that of the container's image, since a tag may be mended.
	digest string
}

// diagnose finds out whether a container that exited at once is a wrong binary. A kubelet reports that as it does any crash.
func (c *Controller) diagnose(ctx context.Context, pod *v1.Pod) {
	for r := range evidence.Reports(pod, c.Clock.Now()) {
		if r.Sign != evidence.QuickExit || !c.isMixed() {
			continue
		}
		switch found := c.readLog(ctx, pod, r); found {
		case badFormat:
			c.Ledger.Fail(pod, r, v1alpha1.ExecFormatError)
		case unread, toolFailed:
			c.infer(pod, r, found)
		case ownOutput:
		}
	}
}

// readLog reads the start of a container's log if the pod is Berth's. It is neither kept nor shown.
func (c *Controller) readLog(ctx context.Context, pod *v1.Pod, r evidence.Report) finding {
	if !c.serves(pod) {
		return unread
	}
	key := c.templateOf(pod)
	key.container, key.image = r.Container.Name, evidence.Key{Namespace: pod.Namespace, Image: r.Image}
	if last, ok := c.logs.Get(key); ok && last.digest == r.Digest() && c.Clock.Now().Before(last.until) {
		return last.finding
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	// For a container that waits to restart, a kubelet serves the last one's log.
	text, err := c.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &v1.PodLogOptions{Container: r.Container.Name, LimitBytes: new(logBytes)}).DoRaw(ctx)
	result := logResult{ownOutput, c.Clock.Now().Add(logMaxAge), r.Digest()}
	switch {
	case err != nil:
		klog.FromContext(ctx).V(2).Info("Cannot read the log of a container that exited at once", "container", r.Container.Name, "err", err)
		result.finding = unread
	case evidence.SaysBadFormat(string(text)):
		result.finding = badFormat
	case evidence.MentionsBadFormat(string(text)):
		result.finding = toolFailed
	case len(text) > 0 && result.digest != "" && !strings.HasPrefix(string(text), logGone):
		result.until = c.Clock.Now().Add(ownOutputMaxAge)
	}
	c.logs.Add(key, result)
	return result.finding
}

// infer closes a platform on which a container keeps exiting at once while the same template is ready on another.
func (c *Controller) infer(pod *v1.Pod, r evidence.Report, found finding) {
	own := c.templateOf(pod)
	ready := c.Ledger.ReadyOn(pod.Namespace, func(peer *v1.Pod, other evidence.Report) bool {
		return other.Container.Name == r.Container.Name && other.Image == r.Image && c.templateOf(peer).controller == own.controller
	})
	if slices.Contains(ready, own.platform) {
		return
	}
	switch repeated := c.Ledger.Suspect(pod, r); {
	case repeated && len(ready) > 0:
		c.Ledger.Fail(pod, r, v1alpha1.ExitsAtOnce)
	case repeated && found == unread && c.serves(pod):
		c.say(pod, "PlatformInDoubt", fmt.Sprintf("Container %s exits at once on %s, and Berth cannot read its log to tell a wrong binary from a crash. "+
			"If you delete the pod, the next one tries another platform", r.Container.Name, own.platform))
	}
}
