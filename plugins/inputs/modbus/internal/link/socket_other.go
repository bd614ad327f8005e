//go:build !linux

package link

import (
	"context"
	"net"
)

// Dial is the [Dialer] for real devices.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}
