// Package component holds the programs of a control plane. berth-sandbox starts itself again as each of them.
package component

import (
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	kubectl "k8s.io/kubectl/pkg/cmd"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllers "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
)

// Main runs the program that the first argument names, and returns its exit code. It returns false if that names none.
func Main() (int, bool) {
	if len(os.Args) < 2 {
		return 0, false
	}
	run := func(command func() *cobra.Command) func() int { return func() int { return cli.Run(command()) } }
	program, ok := map[string]func() int{
		"etcd":                    func() int { etcdmain.Main(os.Args); return 0 },
		"kube-apiserver":          run(apiserver.NewAPIServerCommand),
		"kube-controller-manager": run(controllers.NewControllerManagerCommand),
		"kube-scheduler":          run(func() *cobra.Command { return scheduler.NewSchedulerCommand() }),
		"kubectl":                 func() int { kubectlutil.CheckErr(cli.RunNoErrOutput(kubectl.NewDefaultKubectlCommand())); return 0 },
	}[os.Args[1]]
	if !ok {
		return 0, false
	}
	os.Args = os.Args[1:]
	return program(), true
}
