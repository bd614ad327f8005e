package blocklog

import (
	"bytes"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	cachedBlocks = 256
	// maxCachedBytes is the size of a full block of four channels.
	maxCachedBytes = sdk.MaxBlockSamples * 4 * wordBytes
)

// Cache keeps the samples of the blocks last written, so that the outputs and processors that follow
// a live run need not each unpack them. Rows are still read and checked. A nil Cache keeps nothing.
type Cache struct {
	blocks [cachedBlocks]atomic.Pointer[cachedBlock]
}

type cachedBlock struct {
	checksum int64
	packed   []byte
	samples  []byte
}

func (c *Cache) put(row *blockRow, samples []byte) {
	if c == nil || len(samples) > maxCachedBytes {
		return
	}
	c.blocks[row.sequence%cachedBlocks].Store(&cachedBlock{checksum: row.checksum, packed: row.data, samples: samples})
}

// get returns a row's samples, which nobody may change, or nil.
func (c *Cache) get(row *blockRow) []byte {
	if c == nil {
		return nil
	}
	block := c.blocks[row.sequence%cachedBlocks].Load()
	if block == nil || block.checksum != row.checksum || !bytes.Equal(block.packed, row.data) {
		return nil
	}
	return block.samples
}
