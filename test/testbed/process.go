package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is a program that the cluster started.
type Process struct {
	// Log is the file with its output, and Address where it serves, if it does.
	Log, Address string
	// PlainHTTP says that it serves without TLS, and MayEnd that its end is no failure of the cluster.
	PlainHTTP, MayEnd bool

	name string
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts a program that logs to a file in the cluster's folder, and ends with the cluster at the latest.
func (c *Cluster) Spawn(name, program string, args ...string) (*Process, error) {
	return c.spawnWith(nil, name, program, args...)
}

func (c *Cluster) spawnWith(env []string, name, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{Log: log.Name(), name: name, cmd: exec.Command(program, args...), done: make(chan struct{})}
	// In a group of its own it does not get the terminal's Ctrl-C, and so can be stopped in order.
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(p.cmd.SysProcAttr)
	// Inside a pod, these would lead the program to the surrounding cluster.
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KUBERNETES_") }), "TMPDIR="+c.Dir)
	p.cmd.Env = append(p.cmd.Env, env...)
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = p.cmd.Wait() // Whoever cares reads the log.
		close(p.done)
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// Pid returns the process's id.
func (p *Process) Pid() int {
	return p.cmd.Process.Pid
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Failed returns an error, with the end of the process's output, if it has ended.
func (p *Process) Failed() error {
	if !p.Exited() {
		return nil
	}
	return fmt.Errorf("%s ended:\n%s", p.name, p.lastLines())
}

func (p *Process) lastLines() string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(lines[max(len(lines)-10, 0):], "\n")
}

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

// Stop asks the process to end, and kills it if it takes too long.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.done:
	case <-time.After(10 * time.Second):
		p.Kill()
	}
}

// Output returns all that the process has printed.
func (p *Process) Output() string {
	data, _ := os.ReadFile(p.Log)
	return string(data)
}

// Await waits for a condition, and gives up early if the process ends.
func (p *Process) Await(ctx context.Context, condition func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Until(ctx, condition); err != nil {
		return fmt.Errorf("%s did not become ready: %w\n%s", p.name, err, p.lastLines())
	}
	return nil
}

// Timeout is how long Until waits. It is far longer than anything should take, so that a slow machine fails nothing.
const Timeout = 90 * time.Second

// Until waits for a function to return nil. If that does not happen it returns the function's last error.
func Until(ctx context.Context, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return errors.Join(last, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// FreePorts returns loopback ports that were free a moment ago.
func FreePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports, nil
}

// Path returns the name of a file in the cluster's folder.
func (c *Cluster) Path(name string) string {
	return filepath.Join(c.Dir, name)
}
