package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// RecordKey returns a text that identifies a record uniquely. Two revisions of a reading have different keys.
func RecordKey(record Record) string {
	switch r := record.(type) {
	case *Reading:
		s := r.Source
		return fmt.Sprintf("reading\n%s\n%s\n%s\n%d\n%d", s.Site, s.Input, s.Device, r.Slot.UnixNano(), r.Revision)
	case *Outage:
		return fmt.Sprintf("outage\n%s\n%s\n%s\n%d", r.Source.Site, r.Source.Input, r.Source.Device, r.From.UnixNano())
	case *Event:
		return "event\n" + r.ID
	case *Block:
		return fmt.Sprintf("block\n%s\n%s\n%s\n%d", r.Run.Site, r.Run.Input, r.Run.ID, r.First)
	}
	return ""
}

const (
	refusalsFile = ".refusals.jsonl"
	// maxSyncedRefusals bounds the time that a batch spends in syncs. A batch's further refusals are written without a
	// sync, so they survive a crash of the plugin, but perhaps not a power cut.
	maxSyncedRefusals = 100
)

// refusalLog keeps what a [Resumer] has refused in its last Write. If the answer to that Write
// is lost, the agent goes on after the batch, and learns from here which records were not stored.
// Each refusal is written at once, since the output may store the batch and crash at any moment after it.
type refusalLog struct {
	path     string
	refusals []refusal
	file     *os.File // open from a batch's first refusal to its end
	failing  bool
}

type refusal struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

func openRefusalLog(stateDir string) (*refusalLog, error) {
	l := &refusalLog{path: filepath.Join(stateDir, refusalsFile)}
	text, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the last refusals: %w", err)
	}
	for line := range bytes.Lines(text) {
		var r refusal
		if err := json.Unmarshal(line, &r); err != nil {
			continue // A crash can tear the last line.
		}
		l.refusals = append(l.refusals, r)
	}
	return l, nil
}

// begin forgets the last batch's refusals. That is safe because the agent sends no new batch until it has received
// them.
func (l *refusalLog) begin() {
	if len(l.refusals) == 0 {
		return
	}
	l.refusals = nil
	if err := os.Remove(l.path); !errors.Is(err, fs.ErrNotExist) {
		l.logFailure(err)
	}
}

func (l *refusalLog) add(record Record, reason string) {
	r := refusal{Key: RecordKey(record), Reason: validText(reason)}
	l.refusals = append(l.refusals, r)
	err := l.write(r)
	l.logFailure(err)
}

func (l *refusalLog) write(r refusal) error {
	if l.file == nil {
		file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		l.file = file
	}
	if err := json.NewEncoder(l.file).Encode(r); err != nil {
		return err
	}
	if len(l.refusals) > maxSyncedRefusals {
		return nil
	}
	return l.file.Sync()
}

func (l *refusalLog) end() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

// logFailure logs the first of a series of failures. The output keeps working, since a full disk can be freed only by
// delivering records.
func (l *refusalLog) logFailure(err error) {
	if err != nil && !l.failing {
		log.Printf("refusals are kept in memory only: %v", err)
	}
	l.failing = err != nil
}

func (l *refusalLog) pack() []*wire.Opened_Refusal {
	var packed []*wire.Opened_Refusal
	for _, r := range l.refusals {
		packed = append(packed, &wire.Opened_Refusal{Key: r.Key, Reason: r.Reason})
	}
	return packed
}
