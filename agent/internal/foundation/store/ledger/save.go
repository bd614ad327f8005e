package ledger

import (
	"encoding/binary"
	"strings"
	"time"
)

const (
	// A tail is written to the chunks when it has more than maxTailEntries, and once in each maxTailAge.
	maxTailEntries = 16
	maxTailAge     = int64(4 * time.Hour)
	// staggerSteps spreads that over the time, so that no save writes the chunks of all devices.
	staggerSteps = 1024
)

// rewrite is new chunks for some of a device's time.
type rewrite struct {
	device *device
	chunks []chunk
}

// Save writes what has changed, and the position of the next record to apply.
// Afterwards only each device's last few runs stay in memory.
func (l *Ledger) Save(segment, sequence int64) error {
	if err := upgrade(l); err != nil {
		return err
	}
	var rewrites []rewrite
	tails := map[*device]patch{} // those that are shorter once the chunks have them
	for _, d := range l.devices.all {
		own, err := d.rewrites()
		if err != nil {
			return err
		}
		rewrites = append(rewrites, own...)
		if len(own) > 0 && own[len(own)-1].reachesEnd() && d.last() != nil {
			tails[d] = d.tail.within(d.last().from, endOfTime)
		}
	}

	err := l.file.write(func(w *writer) {
		w.exec("UPDATE progress SET segment = ?, sequence = ?", segment, sequence)
		for _, layout := range l.file.layouts.unsaved {
			w.exec("INSERT OR REPLACE INTO layouts VALUES (?, ?)", layout.ID, strings.Join(layout.Names, nameSeparator))
		}
		for _, r := range rewrites {
			w.replaceChunks(r.device, r.chunks, 0)
		}
		w.writeDevices(l.devices.all, tails)
	})
	if err != nil {
		return err
	}

	l.file.layouts.unsaved = nil
	for d, tail := range tails {
		d.tail = tail
		d.chunksEnd = d.last().to
	}
	for _, d := range l.devices.all {
		d.markSaved()
	}
	return nil
}

func (r rewrite) reachesEnd() bool { return r.chunks[len(r.chunks)-1].stop == endOfTime }

// isTailDue reports whether the tail must be written to the chunks.
func (d *device) isTailDue() bool {
	if !d.tailChanged || d.last() == nil {
		return false
	}
	stagger := d.id % staggerSteps * (maxTailAge / staggerSteps)
	return len(d.tail.entries) > maxTailEntries || (d.last().to+stagger)/maxTailAge != (d.chunksEnd+stagger)/maxTailAge
}

// rewrites returns the chunks that the device's patches lie over, as they are with them.
func (d *device) rewrites() ([]rewrite, error) {
	if d.isNew {
		all, err := d.read(beginningOfTime, endOfTime)
		return []rewrite{{device: d, chunks: packChunks(all)}}, err
	}

	count := len(d.patches)
	if d.isTailDue() {
		count++
	}
	var rewrites []rewrite
	for index := 0; index < count; {
		last, err := d.file.chunkAt(d, d.patchAt(index).start)
		start := last.start
		// The tail is taken too if it begins in the last of these chunks.
		for ; err == nil && index <= len(d.patches) && d.patchAt(index).start < last.stop; index++ {
			last, err = d.file.chunkAt(d, d.patchAt(index).stop-1)
		}
		if err != nil {
			return nil, err
		}
		changed, err := d.read(start, last.stop)
		if err != nil {
			return nil, err
		}
		rewrites = append(rewrites, rewrite{device: d, chunks: packChunks(changed)})
	}
	return rewrites, nil
}

func (d *device) markSaved() {
	d.patches = nil
	d.isNew = false
	d.changed = false
	d.tailChanged = false
	d.inheritedChanged = false
}

// writeDevices writes all that has changed of the devices, but for their chunks. newTails replaces some tails.
func (w *writer) writeDevices(devices []*device, newTails map[*device]patch) {
	for len(devices) > 0 {
		row := devices[0].id / devicesPerRow
		count := 0
		tailsChanged := false
		for ; count < len(devices) && devices[count].id/devicesPerRow == row; count++ {
			d := devices[count]
			tailsChanged = tailsChanged || d.tailChanged || d.isNew
			if d.changed {
				w.exec("INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
					d.id, d.key.Site, d.key.Input, d.key.Device, d.onRoll, d.since, d.schedule.Interval, d.schedule.Offset)
			}
			if d.inheritedChanged {
				w.writeInherited(d)
			}
		}
		if tailsChanged {
			w.exec("INSERT OR REPLACE INTO tails VALUES (?, ?)", row, encodeTails(devices[:count], newTails))
		}
		devices = devices[count:]
	}
}

func encodeTails(devices []*device, newTails map[*device]patch) []byte {
	data := binary.AppendUvarint(nil, uint64(len(devices)))
	for _, d := range devices {
		tail := d.tail
		chunksEnd := d.chunksEnd
		if shorter, ok := newTails[d]; ok {
			tail = shorter
			chunksEnd = d.last().to
		}
		data = binary.AppendUvarint(data, uint64(d.id))
		data = binary.AppendUvarint(data, uint64(tail.start))
		data = binary.AppendUvarint(data, uint64(chunksEnd))
		data = appendEntries(data, tail.entries)
	}
	return data
}
