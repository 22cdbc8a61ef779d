package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// command measures a run of berth whose output must hold a text. Its input is a Deployment that the cluster does not have.
func command(want string, args ...string) func(context.Context, *site) (cost, error) {
	return func(ctx context.Context, s *site) (cost, error) {
		manifest, err := json.Marshal(deployment("new", 250, "multi"))
		if err != nil {
			return cost{}, err
		}
		cmd := exec.CommandContext(ctx, berth(), append([]string{"--kubeconfig=" + s.Kubeconfig}, args...)...)
		cmd.Stdin = bytes.NewReader(manifest)
		out, err := cmd.CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte(want)) {
			return cost{}, errors.Join(err, fmt.Errorf("want %q in:\n%.2000s", want, out))
		}
		state := cmd.ProcessState
		return cost{1000 * (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}, nil
	}
}
