//go:build !unix

package link

// hasUnreadBytes cannot tell on this system.
func hasUnreadBytes(connection) bool { return false }
