package store

import (
	"cmp"
	"errors"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// ballastBytes is what the store keeps in reserve for a full disk, as does a 32nd of the disk limit.
const ballastBytes = 8 << 20

// Health is the state of the store's disk.
type Health struct {
	// Failure says why the store cannot be written, and is empty when it can.
	Failure string `json:"failure,omitempty"`
	Bytes   int64  `json:"bytes"`
	// Free is the space left on the disk, or -1 if that is not known.
	Free int64 `json:"free_bytes"`
	// Limit is that of readings and streams together. Only a Store knows it.
	Limit int64 `json:"limit_bytes,omitempty"`
}

// Health returns the state of the store's disk. With no agent running, the failure is the last agent's.
func (r *Reader) Health() Health {
	return Health{Failure: r.WriteFailure(), Bytes: r.Size(), Free: freeSpace(r.Dir())}
}

// WriteFailure returns the Failure of Health.
func (r *Reader) WriteFailure() (failure string) {
	if s := r.store; s != nil {
		s.inCatalog(func(*catalog) { failure = s.failure() })
	} else if m, err := r.folder.mark(); err == nil {
		failure = m.Failure
	}
	return failure
}

// Health returns the state of the store's disk.
func (s *Store) Health() Health {
	h := s.Reader().Health()
	limits := s.limits.Load()
	h.Limit = limits.MaxDisk
	if !limits.NoStreams && len(s.entries(Blocks)) > 0 {
		h.Limit += limits.StreamDisk
	}
	return h
}

// Losses returns the latest losses, oldest first.
func (s *Store) Losses() []Loss { return s.Reader().Losses() }

// failure needs s.mu.
func (s *Store) failure() string {
	if err := cmp.Or(s.failures[:]...); err != nil {
		return err.Error()
	}
	return ""
}

// wrote notes how a write went.
func (s *Store) wrote(series Series, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.failures[series] != nil {
		s.failures[series] = err
		s.writeMark()
	}
}

// withRoom calls write, and again for as long as the disk is full and there is space to free.
func (s *Store) withRoom(write func() error) error {
	for {
		err := write()
		if !sqlite.IsFull(err) || freeSpace(s.folder.path()) > 2*segmentBytes || !s.makeRoom() {
			return err
		}
	}
}

// makeRoom frees the ballast, or else one file that everyone has. It never takes a backlog,
// and leaves half of the store: whatever has filled the disk may take all that is freed.
func (s *Store) makeRoom() bool {
	if os.Remove(s.folder.path(ballastFile)) == nil {
		s.log.Error("the disk is full; the store gives up its ballast, and then its oldest records that every output has", "data_dir", s.folder)
		return true
	}
	if s.dropDamaged() {
		return true
	}
	bytes := s.Reader().Size()
	var floor int64
	s.inCatalog(func(*catalog) {
		s.whenFull = max(s.whenFull, bytes)
		floor = s.whenFull / 2
	})
	cursors, err := s.cursorsOnFullDisk()
	if err != nil {
		return false
	}
	for _, series := range []Series{Blocks, Readings} {
		if list := s.candidates(series, cursors); len(list) > 0 && list[0].cost() == 0 && bytes-list[0].Bytes >= floor {
			s.log.Warn("the disk is full, so a segment is removed before its retention", "file", s.folder.segment(list[0].name))
			err := s.expire(list[0].entry)
			return err == nil || sqlite.IsFull(err)
		}
	}
	return false
}

func (s *Store) cursorsOnFullDisk() (cursors []cursorRow, err error) {
	f := s.cursors
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db == nil {
		return nil, errors.New("the cursors are not open")
	}
	cursors, err = positions(f.db)
	return s.movedOn(cursors), err
}

// restoreBallast makes the ballast once the disk has room to spare.
func (s *Store) restoreBallast() {
	path := s.folder.path(ballastFile)
	bytes := min(ballastBytes, s.limits.Load().MaxDisk/32)
	if fileSize(path) == bytes || measureFree(s.folder.path()) < 4*bytes {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(allocate(file, bytes), file.Close())
	}
	s.report("keep its ballast", err)
	if err == nil {
		s.inCatalog(func(*catalog) { s.whenFull = 0 })
	}
}

// Room returns the Failure and the Free of Health, and costs next to nothing.
func (s *Store) Room() (failure string, free int64) {
	s.inCatalog(func(*catalog) { failure = s.failure() })
	return failure, freeSpace(s.folder.path())
}

// LargestBacklog returns the output whose backlog is nearest to the disk limit, and its share of that.
func (s *Store) LargestBacklog() (output string, share float64, err error) {
	cursors, err := s.positions()
	for _, c := range cursors {
		var bytes int64
		for _, e := range s.entries(c.series) {
			if c.lacks(e) > 0 {
				bytes += e.Bytes
			}
		}
		if own := float64(bytes) / float64(max(1, s.share(c.series))); own > share {
			output = c.output
			share = own
		}
	}
	return output, share, err
}
