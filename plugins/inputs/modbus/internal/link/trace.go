package link

import (
	"fmt"
	"io"
)

// maxTracedBytes bounds a line of the trace, against a device that never stops.
const maxTracedBytes = 4 * maxTCPFrame

func traceSent(trace io.Writer, frame []byte) {
	if trace != nil {
		fmt.Fprintf(trace, "> % X\n", frame)
	}
}

// traced returns a reader of r, and a function that writes all that was read as one line of the trace. If
// trace is nil, it returns r itself and a function that does nothing.
func traced(trace io.Writer, r io.Reader, note string) (io.Reader, func()) {
	if trace == nil {
		return r, func() {}
	}
	seen := &capture{}
	return io.TeeReader(r, seen), func() {
		switch {
		case seen.total > len(seen.kept):
			fmt.Fprintf(trace, "< % X and %d more bytes%s\n", seen.kept, seen.total-len(seen.kept), note)
		case seen.total > 0:
			fmt.Fprintf(trace, "< % X%s\n", seen.kept, note)
		}
	}
}

type capture struct {
	kept  []byte
	total int
}

func (c *capture) Write(b []byte) (int, error) {
	c.kept = append(c.kept, b[:min(len(b), maxTracedBytes-len(c.kept))]...)
	c.total += len(b)
	return len(b), nil
}
