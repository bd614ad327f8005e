//go:build !linux

package relay

import "net"

func socketName(_, _ *net.TCPAddr) string { panic("relay: cutting a program off needs Linux") }

func hasSocket(_, _ string) bool { return false }
