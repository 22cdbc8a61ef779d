package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/version"
)

// versionResult's JSON form is a public interface.
type versionResult struct {
	Berth      string `json:"berth"`
	Kubernetes string `json:"kubernetes"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func (v versionResult) Print(p *render.Printer) {
	p.Linef(render.Plain, "berth %s (Kubernetes %s, %s, %s)", v.Berth, v.Kubernetes, v.Go, v.Platform)
}

func newVersionCommand() *cobra.Command {
	var format output
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print Berth's version and the Kubernetes version inside",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return format.print(cmd, versionResult{version.Berth(), version.Kubernetes(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, nil)
		},
	}
	format.addTo(cmd)
	return cmd
}
