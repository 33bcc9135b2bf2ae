//go:build !linux

package brokertest

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
