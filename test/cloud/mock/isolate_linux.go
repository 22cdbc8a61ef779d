package mock

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Isolate runs a top-level test again in a network namespace that has only loopback, and with none of the user's
// environment or logins. It returns true there. Outside it returns false, and the test has nothing left to do.
func Isolate(t *testing.T) bool {
	t.Helper()
	if Isolated() {
		if err := raiseLoopback(); err != nil {
			t.Skipf("cannot use a network namespace: %v", err)
		}
		return true
	}
	program, err := os.Executable()
	must(t, err)
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, "-test.v", "-test.timeout=8m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = []string{isolatedVariable + "=1", "TMPDIR=" + os.TempDir()}
	cmd.Stdout, cmd.Stderr = &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		t.Skipf("cannot make a network namespace, without which a cloud's library might reach a real metadata address: %v", err)
	}
	switch err := cmd.Wait(); {
	case err != nil:
		t.Fatalf("%v\n%s", err, &out)
	case !bytes.Contains(out.Bytes(), []byte("--- PASS: "+t.Name()+" ")):
		t.Skip(&out)
	}
	t.Log(&out)
	return false
}

func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return errors.New("it is not new: " + i.Name + " is up")
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
