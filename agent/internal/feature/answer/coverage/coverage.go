// Package coverage says which slots of some devices have a record in a data folder, whatever its quality.
// The holder of a link asks every member for this before it records an outage for slots that it did not poll itself.
package coverage

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// Call is the name of the call between members that [Read] answers.
	Call = "coverage"
	// MaxDevices keeps a request within the 64 KiB of a call between members.
	MaxDevices = 5000

	// PinnedReason begins the reason of an outage in which a device has waited for its member.
	PinnedReason = "it is pinned to the member "

	hashBytes = 4
)

// Request selects devices and a period.
type Request struct {
	// Devices has a hash for each device. A collision merely adds a device to the answer.
	Devices  []byte
	From, To time.Time
	// Folded says that the caller takes evenly spaced rows as one run; see [ledger.Run.SlotLength].
	Folded bool `json:",omitempty"`
}

// NewRequest returns the request for at most [MaxDevices] devices.
func NewRequest(devices []ledger.Key, period ledger.Period) Request {
	request := Request{From: period.From.UTC(), To: period.To.UTC(), Folded: true}
	for _, key := range devices {
		request.Devices = binary.BigEndian.AppendUint32(request.Devices, hashOf(key))
	}
	return request
}

func hashOf(key ledger.Key) uint32 {
	h := fnv.New32a()
	h.Write([]byte(key.Input + "\x00" + key.Device))
	return h.Sum32()
}

func (r Request) query(now time.Time) completeness.Query {
	selected := map[uint32]bool{}
	for hash := range slices.Chunk(r.Devices, hashBytes) {
		if len(hash) == hashBytes {
			selected[binary.BigEndian.Uint32(hash)] = true
		}
	}
	selects := func(key ledger.Key) bool { return selected[hashOf(key)] }
	return completeness.Query{From: r.From, To: r.To, Now: now, Device: selects}
}

// Answer has tracks in which every slot with a record is Good.
type Answer struct {
	// Own is from the member's store, and Copies is from the copies that it keeps.
	Own, Copies []completeness.Track
	// Lapses has the slots that the member is about to record as outages.
	Lapses []completeness.Track
	// Trouble is why the member's store could not be read in full, or "". CopyTrouble is the same for its copies.
	Trouble, CopyTrouble string
}

// Read answers a request from a running agent's store and from the copies in its data folder.
func Read(own *store.Store, dataDir string, lapses []gaps.Lapse, request Request, now time.Time) Answer {
	query := request.query(now)
	answer := Answer{Lapses: gaps.Lapsed(lapses, query)}
	var err error
	answer.Own, err = readAndClose(own.Reader(), query)
	if err != nil {
		answer.Trouble = err.Error()
	}
	answer.Copies, err = readCopies(dataDir, query)
	if err != nil {
		answer.CopyTrouble = err.Error()
	}
	if !request.Folded {
		unfoldSeries(answer.Own)
		unfoldSeries(answer.Copies)
	}
	return answer
}

func unfoldSeries(tracks []completeness.Track) {
	for i := range tracks {
		tracks[i] = tracks[i].Unfolded()
		tracks[i].Stretches = joinRecorded(tracks[i].Stretches)
	}
}

// readCopies goes on after a copy that cannot be read.
func readCopies(dataDir string, query completeness.Query) ([]completeness.Track, error) {
	infos, err := copies.List(dataDir)
	errs := []error{err}
	var all []completeness.Track
	for _, info := range infos {
		tracks, err := readCopy(dataDir, info.Store, query)
		all = append(all, tracks...)
		errs = append(errs, err)
	}
	return all, errors.Join(errs...)
}

func readCopy(dataDir, id string, query completeness.Query) ([]completeness.Track, error) {
	dir, err := copies.Dir(dataDir, id)
	if err != nil {
		return nil, err
	}
	reader, err := store.OpenReader(dir)
	if err != nil {
		return nil, err
	}
	return readAndClose(reader, query)
}

func readAndClose(reader *store.Reader, query completeness.Query) ([]completeness.Track, error) {
	defer reader.Close()
	var tracks []completeness.Track
	err := reader.Readings.Ledger(func(l *ledger.Ledger) error {
		tracks = nil
		for _, key := range l.Keys() {
			if !query.Device(key) {
				continue
			}
			track, err := query.Track(l, key)
			if err != nil {
				return err
			}
			track.Before = joinRecorded(track.Before)
			track.Stretches = joinRecorded(track.Stretches)
			track.After = joinRecorded(track.After)
			tracks = append(tracks, track)
		}
		return nil
	})
	return tracks, errors.Join(err, reader.Damage())
}

// joinRecorded makes one Good stretch of those that follow each other on one schedule with the same points, so that an
// answer does not grow with the number of failed polls. A wait for a pin's member stays marked as an outage.
func joinRecorded(stretches []completeness.Stretch) []completeness.Stretch {
	var joined []completeness.Stretch
	for _, s := range stretches {
		isWait := s.Outage && strings.HasPrefix(s.Reason, PinnedReason)
		if len(joined) > 0 && s.SlotLength == 0 && joined[len(joined)-1].SlotLength == 0 {
			last := &joined[len(joined)-1]
			if last.To.Equal(s.From) && last.Schedule() == s.Schedule() && last.Layout == s.Layout && last.Outage == isWait {
				last.To = s.To
				continue
			}
		}
		run := ledger.Run{From: s.From, To: s.To, Interval: s.Interval, Quality: sdk.Good, Layout: s.Layout, Joined: true}
		run.Outage = isWait
		run.SlotLength = s.SlotLength
		joined = append(joined, completeness.Stretch{Run: run})
	}
	return joined
}
