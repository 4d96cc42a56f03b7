package controlplane

import "syscall"

// dieWithParent works even if the janitor is killed along with us.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
