package sequence

// bufferPool reuses the buffers of frames that have waited, so that reordering allocates nothing.
type bufferPool struct {
	free [][]byte
}

// clone gives f its own copy of its samples.
func (p *bufferPool) clone(f placedFrame) placedFrame {
	var buffer []byte
	if n := len(p.free); n > 0 {
		buffer = p.free[n-1][:0]
		p.free = p.free[:n-1]
	}
	f.Samples = append(buffer, f.Samples...)
	return f
}

// release takes back the buffer of a frame that clone has returned.
func (p *bufferPool) release(f placedFrame) { p.free = append(p.free, f.Samples) }
