package store

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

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
	return Health{Failure: r.WriteFailure(), Bytes: r.Size(), Free: datadir.FreeSpace(r.Dir())}
}

// Size returns the bytes that the store takes on disk.
func (r *Reader) Size() int64 { return r.files.Dir.Size() }

// WriteFailure returns the Failure of Health.
func (r *Reader) WriteFailure() string {
	if folder := r.files.Folder(); folder != nil {
		return folder.Catalog.WriteFailure()
	}
	highWater, err := catalog.ReadHighWater(r.files.Dir)
	if err != nil {
		return ""
	}
	return highWater.Failure
}

// Health returns the state of the store's disk.
func (s *Store) Health() Health {
	health := s.Reader().Health()
	limits := s.folder.Quota.Limits()
	health.Limit = limits.MaxDisk
	if !limits.NoStreams && len(s.folder.Catalog.Entries(Blocks)) > 0 {
		health.Limit += limits.StreamDisk
	}
	return health
}

// DiskState returns the Failure and the Free of Health. Unlike Health, it does not measure the store, so it is cheap.
func (s *Store) DiskState() (failure string, free int64) {
	return s.folder.Catalog.WriteFailure(), datadir.FreeSpace(s.folder.Dir.Path())
}
