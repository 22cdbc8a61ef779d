// Berth-sandbox runs a real Kubernetes control plane with Berth on loopback.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/pkg/sandbox"
)

func main() {
	os.Exit(sandbox.Main())
}
