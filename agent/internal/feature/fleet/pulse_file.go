package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

const (
	pulseFileName = "fleet_pulses.json"
	// progressSaveInterval is how often the members' progress is saved. If all lose power and one never comes back,
	// the outage of its links can begin that much too early.
	progressSaveInterval = time.Minute
)

// savedPulses is what a member keeps of the pulses over a restart.
type savedPulses struct {
	Progress datedProgress        `json:"progress"`
	Peers    map[string]savedPeer `json:"peers"`
}

type savedPeer struct {
	peerSummary
	Progress datedProgress `json:"progress"`
}

// peerSummary is the part of a [savedPeer] whose change is saved at once.
type peerSummary struct {
	Contact contact `json:"contact"`
	Running bool    `json:"running"`
}

// pulseFile is the file in the data folder that has the savedPulses.
type pulseFile struct {
	path      string
	savedAt   time.Time
	summaries map[string]peerSummary
	onDisk    []byte
}

// load enters the saved pulses in a state. A member that they say nothing about may be running.
func (f *pulseFile) load(s *pulseState, members []card) error {
	for _, c := range members {
		if c.Name != s.name {
			s.peers[c.Name] = &peerState{contact: c.contact, running: true}
		}
	}
	text, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var saved savedPulses
	if err := json.Unmarshal(text, &saved); err != nil {
		return err
	}
	f.onDisk = text
	s.progress = saved.Progress
	for name, p := range saved.Peers {
		if name != s.name {
			s.peers[name] = &peerState{contact: p.Contact, running: p.Running, progress: p.Progress}
		}
	}
	return nil
}

// save writes the file if a member has come or gone, or if it is time. With force it is always time.
func (f *pulseFile) save(p *pulses, force bool) error {
	saved := savedPulses{Peers: map[string]savedPeer{}}
	summaries := map[string]peerSummary{}
	p.read(func(_ stamp, s *pulseState) {
		saved.Progress = s.progress
		for name, other := range s.peers {
			summaries[name] = peerSummary{Contact: other.contact, Running: other.running}
			saved.Peers[name] = savedPeer{peerSummary: summaries[name], Progress: other.progress}
		}
	})
	if !force && time.Since(f.savedAt) < progressSaveInterval && maps.Equal(summaries, f.summaries) {
		return nil
	}
	// After a failure, too, the next attempt waits, so that a broken disk does not fill the log.
	f.savedAt = time.Now()
	f.summaries = summaries
	text, err := json.Marshal(saved)
	if err != nil || bytes.Equal(text, f.onDisk) {
		return err
	}
	err = sqlite.CreateAtomically(f.path, func(draft *os.File) error {
		_, err := draft.Write(text)
		return err
	})
	if err == nil {
		f.onDisk = text
	}
	return err
}

// savePulses is called by the goroutine of the progress meter, and after that has ended.
func (m *member) savePulses(force bool) {
	if err := m.pulseFile.save(m.pulses, force); err != nil {
		m.log.Error("cannot save what this member has heard from the others", "error", err)
	}
}

func newPulseFile(dataDir string) *pulseFile {
	return &pulseFile{path: filepath.Join(dataDir, pulseFileName)}
}
