package testbed

import "syscall"

// dieWithParent covers a parent that is killed before it can clean up.
func dieWithParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
}
