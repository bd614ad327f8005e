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

// journal remembers the last batch that is done, and the events that were sent after it. Its file
// has a JSON line for each step, which is synced after the message has gone: a crash
// between the two sends that one message again, where the other order would lose it.
type journal struct {
	path string
	mark string
	sent map[string]bool
	// reached has, for an event that not all recipients have yet, those that need it no more.
	reached map[string][]string
	failing bool
}

type step struct {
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
		if s := (step{}); json.Unmarshal(line, &s) == nil { // a torn line is a step that was not taken
			j.apply(s)
		}
	}
	return j, nil
}

func (j *journal) apply(s step) {
	j.mark = cmp.Or(s.Mark, j.mark)
	maps.Copy(j.reached, s.Reached)
	for _, id := range s.Sent {
		j.sent[id] = true
		delete(j.reached, id)
	}
}

func (j *journal) add(m Message) {
	var s step
	for _, n := range m {
		s.Sent = append(s.Sent, n.ID)
	}
	j.apply(s)
	j.report(write(j.path, os.O_APPEND, s))
}

// addPartly notes that these recipients, and so far no others, are done with a message.
func (j *journal) addPartly(m Message, recipients []string) {
	s := step{Reached: map[string][]string{}}
	for _, n := range m {
		s.Reached[n.ID] = recipients
	}
	j.apply(s)
	j.report(write(j.path, os.O_APPEND, s))
}

// finish keeps the events of other batches, since a replay can come between two tries of one.
func (j *journal) finish(mark string, ids []string) {
	j.mark = mark
	for _, id := range ids {
		delete(j.sent, id)
		delete(j.reached, id)
	}
	j.rewrite()
}

func (j *journal) rewrite() {
	all := step{Mark: j.mark, Sent: slices.Sorted(maps.Keys(j.sent)), Reached: j.reached}
	err := write(j.path+".draft", os.O_TRUNC, all)
	if err == nil {
		err = os.Rename(j.path+".draft", j.path)
	}
	j.report(err)
}

// report does not hold messages back: a full disk is just when they are needed.
func (j *journal) report(err error) {
	if err != nil && !j.failing {
		log.Printf("a crash would send the last messages again: %v", err)
	}
	j.failing = err != nil
}

// write begins with a line break, which ends a torn line.
func write(path string, how int, s step) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|how, 0o600)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(s) // strings always marshal
	_, err = fmt.Fprintf(file, "\n%s", text)
	return errors.Join(err, file.Sync(), file.Close())
}
