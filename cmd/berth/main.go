// Berth is a Kubernetes scheduler for mixed clusters, with its webhook and its command line.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/pkg/cli"
)

func main() {
	os.Exit(cli.Main())
}
