package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry/cloud"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
)

// imageResult's JSON form is a public interface.
type imageResult struct {
	Images []image.Report `json:"images"`
}

func (r imageResult) Print(p *render.Printer) {
	rows := []render.Row{render.Cells(render.Heading, "IMAGE", "DIGEST", "PLATFORMS")}
	for _, img := range r.Images {
		style := render.Plain
		if img.Failure != "" {
			style = render.Bad
		}
		rows = append(rows, render.Cells(style, img.Image, cmp.Or(img.Digest, "-"), img.String()))
	}
	p.Table("", rows...)
}

func newImageCommand() *cobra.Command {
	var format output
	var configFile string
	var plainHTTP bool
	cmd := &cobra.Command{
		Use:     "image REF...",
		GroupID: groupQuestions,
		Short:   "Print the digest and platforms of images",
		Long: `Print the digest and platforms of images, as the scheduler would read them, using your docker login and then your cloud login.

Exit status: 0 if every image could be read, 1 if not, 2 for bad input.`,
		Example: `  berth image nginx:1.27 registry.example.com/shop/api:1.4
  berth image --plain-http localhost:5000/app -o json`,
		Args:   cobra.MinimumNArgs(1),
		PreRun: silenceLibraries,
		RunE: func(cmd *cobra.Command, refs []string) error {
			checker, err := checkerFor(configFile, refs, plainHTTP)
			if err != nil {
				return err
			}
			var images image.Images
			report, done := progress(cmd), 0
			for some := range slices.Chunk(refs, 1000) {
				report(done, len(refs))
				pod := &v1.Pod{}
				for _, ref := range some {
					pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Image: ref})
				}
				images, done = append(images, checker.Check(cmd.Context(), pod)...), done+len(some)
			}
			report(done, len(refs))
			if err := format.print(cmd, imageResult{images.Report()}, loginNotes(images)); err != nil || len(images.Failed()) == 0 {
				return err
			}
			return errNo
		},
	}
	format.addTo(cmd)
	cmd.Flags().StringVar(&configFile, "config", "", "A scheduler configuration, for its registries, mirrors and overrides.")
	cmd.Flags().BoolVar(&plainHTTP, "plain-http", false, "Reach the named registries without TLS.")
	return cmd
}

var cloudLoginCommands = map[cloud.Service]string{
	cloud.ECR:              "aws sso login, or set AWS_PROFILE",
	cloud.ArtifactRegistry: "gcloud auth application-default login",
	cloud.ACR:              "az login",
}

// loginNotes says how to log in to the registries that refused access.
func loginNotes(images image.Images) []string {
	notes := sets.New[string]()
	for _, img := range images {
		if service := img.RefusedBy(); service != "" {
			notes.Insert(fmt.Sprintf("this command reads %s with your own login, not with Berth's: run %s", service, cloudLoginCommands[service]))
		} else if img.Failure == registry.Unauthorized {
			notes.Insert("this command reads no imagePullSecrets: run docker login, and check that docker can read its config.json")
		}
	}
	return sets.List(notes)
}

// checkerFor lists the registries that the user typed, since a loopback address is refused only when someone else chose it.
func checkerFor(configFile string, refs []string, plainHTTP bool) (*image.Checker, error) {
	c, err := configfile.Load(configFile)
	if err != nil {
		return nil, err
	}
	args, err := config.DecodeImagePlatformArgs(configfile.Args(c.Profile(""), imageplatform.Name))
	if err != nil {
		return nil, err
	}
	for _, text := range refs {
		ref, err := registry.ParseReference(text)
		if err != nil {
			return nil, fmt.Errorf("image %.200q: %w", text, err)
		}
		i := slices.IndexFunc(args.Registries, func(r config.Registry) bool { return ref.IsAt(r.Host) })
		if i < 0 {
			i, args.Registries = len(args.Registries), append(args.Registries, config.Registry{Host: ref.Host()})
		}
		args.Registries[i].PlainHTTP = args.Registries[i].PlainHTTP || plainHTTP
	}
	return image.NewChecker(args, registry.Options{Keychain: authn.DefaultKeychain})
}
