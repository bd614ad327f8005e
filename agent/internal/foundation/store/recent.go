package store

import (
	"bytes"
	"sync/atomic"
)

// recentBlocks keeps the samples of the blocks last written, so that the outputs and processors
// that follow a live run need not each unpack them. Rows are still read and checked. A nil one keeps nothing.
type recentBlocks [256]atomic.Pointer[recentBlock]

type recentBlock struct {
	checksum     int64
	packed, data []byte
}

func (c *recentBlocks) place(row *blockRow) *atomic.Pointer[recentBlock] {
	return &c[row.sequence%int64(len(c))]
}

func (c *recentBlocks) keep(row *blockRow, data []byte) {
	const largest = 80_000 // a full block of four channels
	if c != nil && len(data) <= largest {
		c.place(row).Store(&recentBlock{row.checksum, row.data, data})
	}
}

// samplesOf returns a row's samples, which nobody may change, or nil.
func (c *recentBlocks) samplesOf(row *blockRow) []byte {
	if c == nil {
		return nil
	} else if b := c.place(row).Load(); b != nil && b.checksum == row.checksum && bytes.Equal(b.packed, row.data) {
		return b.data
	}
	return nil
}
