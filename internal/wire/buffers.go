package wire

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, and clears a whole buffer for each
// use. Most of our messages lie between the two. The codec's pool can only be set at init.
func init() {
	// The sizes are powers of two, from 256 bytes to 1 MiB.
	pool, err := mem.NewBinaryTieredBufferPool(8, 12, 14, 15, 16, 17, 18, 19, 20)
	if err != nil {
		panic(err)
	}
	experimental.SetDefaultBufferPool(pool)
}
