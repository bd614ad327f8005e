package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"
)

// state is what the output remembers across a crash.
type state struct {
	Mark string `json:"mark"` // of the last batch that is known to be stored

	// Path and Inode name the file that was last written to, and Started is when it got its first record.
	Path    string    `json:"path"`
	Inode   uint64    `json:"inode"`
	Started time.Time `json:"born"`

	Pending *pendingBatch `json:"pending,omitempty"`
}

// journal keeps the state in two files that it overwrites alternately, so an interrupted save leaves the previous state
// intact. Each file starts with a line that holds a checksum and an entry. Anything after that line is left over from
// longer entries: the files are never truncated, so that a save seldom needs new space on a full disk.
type journal struct {
	disk   disk
	folder string
	serial uint64 // of the last entry
}

const journalFiles = 2

type journalEntry struct {
	Serial uint64 `json:"serial"`
	state
}

// openJournal also returns the last state that was saved whole.
func openJournal(d disk, folder string) (*journal, state, error) {
	j := &journal{disk: d, folder: folder}
	var last journalEntry
	damaged := 0
	for serial := range uint64(journalFiles) {
		data, err := os.ReadFile(j.path(serial))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, state{}, fmt.Errorf("reading the output's state: %w", err)
		}
		entry, ok := parseEntry(data)
		if !ok {
			damaged++
			continue
		}
		if entry.Serial > last.Serial {
			last = entry
		}
	}

	if damaged == journalFiles {
		log.Printf("the state in %s is damaged, so the last batch may be written again", folder)
	}
	j.serial = last.Serial
	return j, last.state, nil
}

func parseEntry(data []byte) (journalEntry, bool) {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	sum, object, _ := bytes.Cut(line, []byte(" "))
	if string(sum) != checksum(object) {
		return journalEntry{}, false
	}
	var entry journalEntry
	err := json.Unmarshal(object, &entry)
	return entry, err == nil
}

func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

func (j *journal) path(serial uint64) string {
	return filepath.Join(j.folder, fmt.Sprintf("state.%d", serial%journalFiles))
}

func (j *journal) save(s state) error {
	e := journalEntry{Serial: j.serial + 1, state: s}
	object, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := makeFolder(j.disk, j.folder, journalFolderPermissions); err != nil {
		return err
	}
	f, err := os.OpenFile(j.path(e.Serial), os.O_WRONLY|os.O_CREATE, journalFilePermissions)
	if err != nil {
		return err
	}
	defer f.Close()

	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		if err := j.disk.syncFolder(j.folder); err != nil {
			return err
		}
	}
	if err := j.disk.write(f, fmt.Appendf(nil, "%s %s\n", checksum(object), object)); err != nil {
		return err
	}
	if err := j.disk.sync(f); err != nil {
		return err
	}
	j.serial = e.Serial
	return nil
}
