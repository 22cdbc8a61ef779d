package evidence

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// Sign is what a container's status says of its image on its node.
type Sign int

// The signs.
const (
	// Silent is a container that is yet to show anything.
	Silent Sign = iota
	// JustReady is one that has only just started, and has no probe to pass.
	JustReady
	// Ran is one that has shown itself to be ready, or has completed.
	Ran
	// Lasted is one that has run for a while, and is not ready.
	Lasted
	// NoManifest is a pull that found nothing for the platform.
	NoManifest
	// BadFormat is a program of which the runtime says that it cannot execute it.
	BadFormat
	// QuickExit is one that ended at once, in the way that runc ends when it cannot execute a program. Many a crash does too.
	QuickExit
	// OtherFailure says nothing of the platform.
	OtherFailure
)

// Failed reports whether the container has failed, for whatever cause.
func (s Sign) Failed() bool { return s >= NoManifest }

// Steady is how long a container must run to show that it started. With no probe even a wrong binary can be ready for a moment.
const Steady = 5 * time.Second

var (
	// noManifest has the words of containerd, of CRI-O and of Docker, and theirs for a single manifest of another OS.
	noManifest = regexp.MustCompile(`no match for platform in manifest|no image found in (manifest list|image index)|no matching manifest for|` +
		`image operating system "\w+" cannot be used on this platform`)
	// ownBadFormat has the words of runc and crun, with which a log begins. A shell or a program has other words for a tool that it cannot start.
	ownBadFormat = regexp.MustCompile(`^(exec \S+: |standard_init_linux.go:\d+: exec user process caused:? "?)?exec format error|` +
		`^(\{"msg":")?exec container process .*: Exec format error`)
	badFormat = regexp.MustCompile(`[Ee]xec format error`)
)

// SaysBadFormat reports whether a container's output is the runtime's word that it could not execute the program.
func SaysBadFormat(output string) bool {
	return ownBadFormat.MatchString(output)
}

// MentionsBadFormat reports whether a text says that of any program.
func MentionsBadFormat(text string) bool {
	return badFormat.MatchString(text)
}

// Report is what a kubelet says of one container.
type Report struct {
	Sign      Sign
	Container *v1.Container
	Status    *v1.ContainerStatus
	// Image is the one that the sign is about, which may be a volume's.
	Image string
	// Started is when the container last did.
	Started time.Time
}

// Reports returns one for each container of the pod that has a status.
func Reports(pod *v1.Pod, now time.Time) iter.Seq[Report] {
	return func(yield func(Report) bool) {
		each := func(containers []v1.Container, statuses []v1.ContainerStatus) bool {
			for i := range statuses {
				at := slices.IndexFunc(containers, func(c v1.Container) bool { return c.Name == statuses[i].Name })
				if at >= 0 && !yield(read(pod, &containers[at], &statuses[i], now)) {
					return false
				}
			}
			return true
		}
		_ = each(pod.Spec.InitContainers, pod.Status.InitContainerStatuses) && each(pod.Spec.Containers, pod.Status.ContainerStatuses)
	}
}

func read(pod *v1.Pod, container *v1.Container, status *v1.ContainerStatus, now time.Time) Report {
	r := Report{Container: container, Status: status, Image: container.Image}
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended != nil {
		r.Sign, r.Started = signOfExit(ended), ended.StartedAt.Time
	}
	if running := status.State.Running; running != nil {
		r.Started = running.StartedAt.Time
		switch steady := now.Sub(r.Started) >= Steady; {
		case status.Ready && (steady || container.ReadinessProbe != nil || container.StartupProbe != nil):
			r.Sign = Ran
		case status.Ready && !r.Sign.Failed():
			r.Sign = JustReady
		case steady:
			r.Sign = Lasted
		default:
			r.Sign = Silent
		}
	}
	if waiting := status.State.Waiting; waiting != nil {
		switch pull := waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff"; {
		case pull && noManifest.MatchString(waiting.Message):
			r.Sign = OtherFailure
			if image := pulledFor(pod, container, waiting.Message); image != "" {
				r.Sign, r.Image = NoManifest, image
			}
		case !pull && MentionsBadFormat(waiting.Message):
			r.Sign = BadFormat
		case pull, ended == nil && waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			r.Sign = OtherFailure
		}
	}
	switch {
	case pod.Generation > 1 && r.Sign.Failed() && !sameName(status.Image, container.Image):
		r.Sign = Silent // The pod's image may have been edited, and the status is still that of the old one.
	case (r.Sign == BadFormat || r.Sign == QuickExit) && (isMounted(container) || shim.Annotated(pod.Annotations)):
		r.Sign = OtherFailure
	}
	return r
}

func signOfExit(ended *v1.ContainerStateTerminated) Sign {
	atOnce := ended.FinishedAt.Sub(ended.StartedAt.Time) <= time.Second
	switch {
	case ended.ExitCode == 0:
		return Ran
	case atOnce && SaysBadFormat(ended.Message), ended.Reason != "Error" && MentionsBadFormat(ended.Message):
		return BadFormat
	// runc exits with 255, before version 1.2 with 1, as crun does, and an entrypoint's shell with 126.
	case atOnce && ended.Reason == "Error" && slices.Contains([]int32{255, 1, 126}, ended.ExitCode) && (ended.Message == "" || MentionsBadFormat(ended.Message)):
		return QuickExit
	}
	return OtherFailure
}

// pulledFor returns the image that a failed pull was for, or "". A kubelet reports a volume's on the containers that
// mount it, and may name the image only once it backs off.
func pulledFor(pod *v1.Pod, container *v1.Container, message string) string {
	images := []string{container.Image}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	for _, image := range images {
		if len(images) == 1 || strings.Contains(message, strconv.Quote(image)) {
			return image
		}
	}
	return ""
}

// isMounted reports whether the container's program comes from a volume, and so says nothing of its image.
func isMounted(container *v1.Container) bool {
	return len(container.Command) > 0 && slices.ContainsFunc(container.VolumeMounts, func(mount v1.VolumeMount) bool {
		return strings.HasPrefix(container.Command[0]+"/", strings.TrimSuffix(mount.MountPath, "/")+"/")
	})
}

// sameName gives a runtime that reports an image by its ID the benefit of the doubt.
func sameName(reported, wanted string) bool {
	a, _ := registry.ParseReference(reported)
	b, _ := registry.ParseReference(wanted)
	return a == b || reported == "" || strings.HasPrefix(reported, "sha256:")
}

// Digest returns the one under which the node pulled the container's image from its repository, or "".
func (r Report) Digest() string {
	repository, digest, pulled := strings.Cut(strings.TrimPrefix(r.Status.ImageID, "docker-pullable://"), "@")
	a, errA := registry.ParseReference(repository)
	b, errB := registry.ParseReference(r.Image)
	if !pulled || r.Sign == NoManifest || errA != nil || errB != nil || a.Spellings()[0] != b.Spellings()[0] {
		return ""
	}
	return digest
}

// program is what, besides the image, decides what a container executes.
type program struct{ command, runtimeClass string }

func programOf(pod *v1.Pod, container *v1.Container) program {
	p := program{runtimeClass: ptr.Deref(pod.Spec.RuntimeClassName, "")}
	if len(container.Command) > 0 {
		p.command = phrase.Clip(container.Command[0], 256)
	}
	if len(container.Command) > 1 || len(container.Args) > 0 { // They can name the program, and can hold a secret.
		p.command += fmt.Sprintf("#%.4x", sha256.Sum256(fmt.Appendf(nil, "%q%q", container.Command, container.Args)))
	}
	return p
}
