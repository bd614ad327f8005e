package check

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CheckFrame is [Chain.Check] for the rows of a frame, which it changes in place.
func (c *Chain) CheckFrame(f *frame.Frame, live bool) {
	records := f.Records()
	c.Check(records, live)
	for i, record := range records[len(f.Outages):] {
		row := &f.Rows[i]
		reading := record.(*sdk.Reading)
		row.Problems = reading.Problems
		for point, value := range reading.Values {
			if value.IsZero() {
				f.Values.Set(row.Start+point, value)
			}
		}
	}
}
