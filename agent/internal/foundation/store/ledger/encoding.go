package ledger

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file packs lists of entries. A list has each of its outcomes, reasons and layouts' ids once,
// and needs no other list, so damage to one costs no other.

// The flags of an entry, which are below the index of its outcome.
const (
	flagJoined = 1 << iota
	flagSeries
	flagMix
	flagBits = iota
)

var errMalformed = errors.New("a list of runs is malformed")

// encoder appends one list.
type encoder struct {
	data     []byte
	outcomes []outcome
	layouts  []*Layout
	// points and reason are the last texts that were not empty.
	points, reason string
}

// appendEntries appends a list of entries, none of which has a mix with places.
func appendEntries(data []byte, entries []entry) []byte {
	if len(entries) >= minMixRuns {
		entries = mixAll(entries)
	}
	enc := encoder{data: data}
	enc.uint(uint64(len(entries)))
	if len(entries) == 0 {
		return enc.data
	}

	at := entries[0].from
	unit := unitOf(entries)
	enc.uint(uint64(at))
	enc.uint(unit)
	for _, e := range entries {
		enc.kindOf(e)
		enc.uint(uint64(e.from-at) / unit)
		enc.uint(uint64(e.to-e.from) / unit)
		if e.every > 0 {
			enc.uint(uint64(e.every) / unit)
		}
		at = e.to
	}
	return enc.data
}

// unitOf returns the longest time of which all the entries' distances are multiples.
func unitOf(entries []entry) uint64 {
	unit := uint64(entries[0].interval)
	for _, e := range entries {
		for _, distance := range [...]int64{e.from - entries[0].from, e.to - e.from, e.every} {
			for rest := uint64(distance) % unit; rest > 0; {
				next := unit % rest
				unit = rest
				rest = next
			}
		}
	}
	return unit
}

func (enc *encoder) uint(n uint64) { enc.data = binary.AppendUvarint(enc.data, n) }

// kindOf appends all of an entry but its times.
func (enc *encoder) kindOf(e entry) {
	var flags uint64
	if e.joined {
		flags |= flagJoined
	}
	if e.every > 0 {
		flags |= flagSeries
	}
	if e.mix == nil {
		enc.outcome(*e.outcome, flags)
		return
	}

	enc.outcome(e.of(e.mix.Shares[0]), flags|flagMix)
	enc.uint(uint64(len(e.mix.Shares)))
	for i, share := range e.mix.Shares {
		if i > 0 {
			enc.outcome(e.of(share), 0)
		}
		enc.uint(uint64(share.Slots))
	}
	enc.uint(uint64(len(e.mix.Places)))
	enc.data = append(enc.data, e.mix.Places...)
	if !e.mix.hasPlaces() {
		enc.uint(uint64(e.mix.Fingerprint))
	}
}

// outcome appends the index of an outcome with some flags, and the outcome itself if it is new.
func (enc *encoder) outcome(o outcome, flags uint64) {
	if index := slices.Index(enc.outcomes, o); index >= 0 {
		enc.uint(uint64(index)<<flagBits | flags)
		return
	}
	enc.uint(uint64(len(enc.outcomes))<<flagBits | flags)
	enc.outcomes = append(enc.outcomes, o)

	enc.uint(uint64(o.interval))
	quality := uint64(o.quality) << 1
	if o.outage {
		quality |= 1
	}
	enc.uint(quality)
	if index := slices.Index(enc.layouts, o.layout); index >= 0 {
		enc.uint(uint64(index))
	} else {
		enc.uint(uint64(len(enc.layouts)))
		enc.uint(uint64(o.layout.ID))
		enc.layouts = append(enc.layouts, o.layout)
	}
	enc.text(&enc.points, o.points)
	enc.text(&enc.reason, o.reason)
}

// text leaves out the start and the end that a text shares with the last one, since reasons often differ only in a value.
func (enc *encoder) text(last *string, text string) {
	enc.uint(uint64(len(text)))
	if text == "" {
		return
	}
	common := min(len(text), len(*last))
	prefix := 0
	for prefix < common && text[prefix] == (*last)[prefix] {
		prefix++
	}
	suffix := 0
	for prefix+suffix < common && text[len(text)-1-suffix] == (*last)[len(*last)-1-suffix] {
		suffix++
	}
	enc.uint(uint64(prefix))
	enc.uint(uint64(suffix))
	enc.data = append(enc.data, text[prefix:len(text)-suffix]...)
	*last = text
}

// decoder reads what an encoder wrote. Once it has failed, it gives zeros.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) fail() {
	d.data = nil
	d.failed = true
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

// index reads a number that must be below a limit.
func (d *decoder) index(limit int) int {
	n := d.uint()
	if n >= uint64(limit) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) take(length uint64) []byte {
	if length > uint64(len(d.data)) {
		d.fail()
		return nil
	}
	taken := d.data[:length:length]
	d.data = d.data[length:]
	return taken
}

func (d *decoder) text(last *string) string {
	length := d.uint()
	if length == 0 {
		return ""
	}
	prefix := d.index(len(*last) + 1)
	suffix := d.index(len(*last) + 1)
	*last = (*last)[:prefix] + string(d.take(length-uint64(prefix+suffix))) + (*last)[len(*last)-suffix:]
	return *last
}

// listDecoder reads one list of entries.
type listDecoder struct {
	*decoder
	layoutByID     func(id int64) *Layout
	outcomes       []*outcome
	layouts        []*Layout
	points, reason string
}

// decodeEntries reads the next list. Its mixes keep parts of the decoder's data. An entry whose layout is not known
// has none.
func decodeEntries(d *decoder, layoutByID func(id int64) *Layout) ([]entry, error) {
	entries := make([]entry, d.index(len(d.data)))
	list := listDecoder{decoder: d, layoutByID: layoutByID}
	var at int64
	var unit uint64
	if len(entries) > 0 {
		at = int64(d.uint())
		unit = d.uint()
	}
	for i := 0; i < len(entries) && !d.failed; i++ {
		e := &entries[i]
		o, flags := list.outcome()
		e.outcome = o
		e.joined = flags&flagJoined != 0
		if flags&flagMix != 0 {
			e.outcome = o.withMix(list.mix(o))
		}
		e.from = at + int64(d.uint()*unit)
		e.to = e.from + int64(d.uint()*unit)
		if flags&flagSeries != 0 {
			e.every = int64(d.uint() * unit)
		}
		if e.mix != nil {
			e.mix.From = e.from
		}
		at = e.to
	}
	if d.failed {
		return nil, errMalformed
	}
	return entries, nil
}

func (l *listDecoder) outcome() (o *outcome, flags int) {
	head := l.index((len(l.outcomes) + 1) << flagBits)
	flags = head & (1<<flagBits - 1)
	if index := head >> flagBits; index < len(l.outcomes) {
		return l.outcomes[index], flags
	}

	o = &outcome{interval: int64(l.uint())}
	quality := l.uint()
	o.quality = sdk.Quality(quality >> 1)
	o.outage = quality&1 != 0
	layout := l.index(len(l.layouts) + 1)
	if layout == len(l.layouts) {
		l.layouts = append(l.layouts, l.layoutByID(int64(l.uint())))
	}
	o.layout = l.layouts[layout]
	o.points = l.text(&l.points)
	o.reason = l.text(&l.reason)
	if o.interval <= 0 {
		l.fail()
	}
	l.outcomes = append(l.outcomes, o)
	return o, flags
}

// mix reads a mix whose first share has an outcome that has been read.
func (l *listDecoder) mix(o *outcome) *Mix {
	mix := &Mix{Shares: make([]Share, l.index(len(l.data)))}
	for i := range mix.Shares {
		if i > 0 {
			o, _ = l.outcome()
		}
		mix.Shares[i] = Share{Quality: o.quality, Points: o.points, Reason: o.reason, Slots: int64(l.uint())}
	}
	mix.Places = l.take(l.uint())
	if !mix.hasPlaces() {
		mix.Fingerprint = uint32(l.uint())
	}
	return mix
}
