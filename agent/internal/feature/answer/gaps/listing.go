package gaps

import "errors"

// MaxListed is the most gaps that a [Report] lists, which keeps its memory small.
const MaxListed = 50_000

// ErrTooMany refuses a query for all gaps if there are more than [MaxListed].
var ErrTooMany = errors.New("there are too many gaps to list at once")

// Listing says where the gaps of a query go. With the zero value, the report lists them all.
// Its counts are the same whatever is listed.
type Listing struct {
	// Page makes the report list only some.
	Page *Page
	// Sink takes every gap, and the report lists none.
	Sink Sink `json:"-"`
}

// Page selects gaps by their place among those of all devices.
type Page struct {
	Offset, Limit int64
}

// Sink takes gaps in the order of their devices, and then of time.
type Sink interface {
	// Reset drops all gaps so far. It is called before the first, and again if the store must be read anew.
	Reset()
	Add(device Name, gap Gap) error
}

// list puts a gap where it belongs. before is how many gaps of any device have come before it.
func (l Listing) list(device *Device, gap Gap, before int64) error {
	switch {
	case l.Sink != nil:
		return l.Sink.Add(Name{Site: device.Site, Input: device.Input, Device: device.Device}, gap)
	case l.Page == nil && before >= MaxListed:
		return ErrTooMany
	case l.Page == nil, before >= l.Page.Offset && before-l.Page.Offset < min(l.Page.Limit, MaxListed):
		device.Gaps = append(device.Gaps, gap)
	}
	return nil
}
