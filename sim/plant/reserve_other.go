//go:build !unix

package plant

// reserve leaves the port merely closed: only Unix sockets are reserved.
func reserve(int) (release func()) { return nil }
