package summary

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// maxBundleSeries bounds how much of other series is read along with one.
const maxBundleSeries = 32

// bundle is some series of one device that are stored together. They are all counters or none is, so that a bill reads
// only counters.
type bundle struct {
	id      int64
	device  ledger.Key
	counter bool
	// members only grows, since blocks know a series by its index.
	members []member
	// blockSum adds up the times of its blocks, so that a missing one shows.
	blockSum int64
	// All its recent rows are of one day.
	recentDay, recentCount int64
}

// member is one series of a bundle.
type member struct {
	point, unit string
	// first and last are as in [Entry].
	first, last int64
}

func newMember(point, unit string) member {
	return member{point: point, unit: unit, first: math.MaxInt64, last: math.MinInt64}
}

func (m *member) widen(first, last int64) {
	m.first = min(m.first, first)
	m.last = max(m.last, last)
}

func (u *bundle) series(index int) Series {
	m := &u.members[index]
	return Series{
		Site:    u.device.Site,
		Input:   u.device.Input,
		Device:  u.device.Device,
		Point:   m.point,
		Unit:    m.unit,
		Counter: u.counter,
	}
}

// lastSlot returns the latest slot of any member.
func (u *bundle) lastSlot() int64 {
	last := int64(math.MinInt64)
	for _, m := range u.members {
		last = max(last, m.last)
	}
	return last
}

// hasRecent reports whether the day of the bundle's recent rows reaches into [from, to).
func (u *bundle) hasRecent(from, to int64) bool {
	return u.recentCount > 0 && u.recentDay < to && from < u.recentDay+Day
}

func (u *bundle) packMembers() []byte {
	var data []byte
	var previous member
	for _, m := range u.members {
		data = appendText(data, m.point, previous.point)
		data = appendText(data, m.unit, previous.unit)
		data = binary.AppendUvarint(data, zigzag(m.first-previous.first))
		data = binary.AppendUvarint(data, zigzag(m.last-previous.last))
		previous = m
	}
	return data
}

func (u *bundle) unpackMembers(data []byte) error {
	d := itemReader{rest: data}
	var m member
	var point, unit []byte
	for len(d.rest) > 0 {
		point = d.text(point)
		unit = d.text(unit)
		m.point = string(point)
		if string(unit) != m.unit {
			m.unit = string(unit)
		}
		m.first += unzigzag(d.number())
		m.last += unzigzag(d.number())
		u.members = append(u.members, m)
	}
	if d.failed {
		return errDamaged
	}
	return nil
}

// place is where a series is stored.
type place struct {
	bundle *bundle
	index  int
}

// deviceBundles is all the bundles of one device.
type deviceBundles struct {
	device  ledger.Key
	bundles []*bundle
	places  map[pointKey]place
}

// pointKey tells the series of one device apart.
type pointKey struct {
	point, unit string
	counter     bool
}

func newDeviceBundles(device ledger.Key, bundles []*bundle) *deviceBundles {
	d := &deviceBundles{device: device, bundles: bundles, places: make(map[pointKey]place, len(bundles)*maxBundleSeries/2)}
	for _, u := range bundles {
		for i, m := range u.members {
			d.places[pointKey{point: m.point, unit: m.unit, counter: u.counter}] = place{bundle: u, index: i}
		}
	}
	return d
}

// place returns the place of a series, and makes one if it is new. A new bundle has no id yet.
func (d *deviceBundles) place(key pointKey) place {
	if known, ok := d.places[key]; ok {
		return known
	}
	i := slices.IndexFunc(d.bundles, func(u *bundle) bool {
		return u.counter == key.counter && len(u.members) < maxBundleSeries
	})
	if i < 0 {
		i = len(d.bundles)
		d.bundles = append(d.bundles, &bundle{device: d.device, counter: key.counter})
	}
	u := d.bundles[i]
	u.members = append(u.members, newMember(key.point, key.unit))
	d.places[key] = place{bundle: u, index: len(u.members) - 1}
	return d.places[key]
}
