package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// journal remembers the last finished batch, and the events that were sent after it. Its file has a JSON line for each
// step, which is synced after the message is sent. A crash between the two sends that one message again, whereas the
// opposite order would lose it.
type journal struct {
	path string
	mark string
	sent map[string]bool
	// reached lists, for each event that some recipients still lack, the recipients that are done with it.
	reached map[string][]string
	failing bool
}

type journalEntry struct {
	Mark string   `json:"mark,omitempty"`
	Sent []string `json:"sent,omitempty"`
	// Reached is as in the journal.
	Reached map[string][]string `json:"reached,omitempty"`
}

func openJournal(dir string) (*journal, error) {
	j := &journal{path: filepath.Join(dir, "sent.jsonl"), sent: map[string]bool{}, reached: map[string][]string{}}
	text, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading what has been sent: %w", err)
	}
	for line := range bytes.Lines(text) {
		var entry journalEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			continue // A line that a crash cut short counts as never written.
		}
		j.apply(entry)
	}
	return j, nil
}

func (j *journal) apply(entry journalEntry) {
	j.mark = cmp.Or(entry.Mark, j.mark)
	maps.Copy(j.reached, entry.Reached)
	for _, id := range entry.Sent {
		j.sent[id] = true
		delete(j.reached, id)
	}
}

// record applies an entry and appends it to the file.
func (j *journal) record(entry journalEntry) {
	j.apply(entry)
	err := writeEntry(j.path, os.O_APPEND, entry)
	j.logFailure(err)
}

func (j *journal) add(m Message) {
	var entry journalEntry
	for _, n := range m {
		entry.Sent = append(entry.Sent, n.ID)
	}
	j.record(entry)
}

// addPartial notes that these recipients, and so far no others, are done with a message.
func (j *journal) addPartial(m Message, recipients []string) {
	entry := journalEntry{Reached: map[string][]string{}}
	for _, n := range m {
		entry.Reached[n.ID] = recipients
	}
	j.record(entry)
}

// finish records that a batch is done, and forgets its events. It keeps the events of other batches, since a replay can
// come between two attempts at the same batch.
func (j *journal) finish(mark string, ids []string) {
	j.mark = mark
	for _, id := range ids {
		delete(j.sent, id)
		delete(j.reached, id)
	}
	err := j.rewrite()
	j.logFailure(err)
}

// rewrite replaces the file with one entry that says the same.
func (j *journal) rewrite() error {
	all := journalEntry{Mark: j.mark, Sent: slices.Sorted(maps.Keys(j.sent)), Reached: j.reached}
	draft := j.path + ".draft"
	if err := writeEntry(draft, os.O_TRUNC, all); err != nil {
		return err
	}
	return os.Rename(draft, j.path)
}

// logFailure logs the first of a series of failures. Sending goes on without the journal, since a full disk is just
// when alerts are needed.
func (j *journal) logFailure(err error) {
	if err != nil && !j.failing {
		log.Printf("a crash would send the last messages again: %v", err)
	}
	j.failing = err != nil
}

// writeEntry writes and syncs an entry. It starts with a line break, which ends any line that a crash left unfinished.
func writeEntry(path string, flag int, entry journalEntry) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(entry) // Strings always marshal.
	_, writeErr := fmt.Fprintf(file, "\n%s", text)
	syncErr := file.Sync()
	closeErr := file.Close()
	return errors.Join(writeErr, syncErr, closeErr)
}
