package file

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// stampLayout sorts by time, and has no colon, which FAT and Windows refuse.
const stampLayout = "20060102T150405.000Z"

// rotateIfDue sets the file aside if the next n bytes belong in a new one. It
// is one rename between two batches, so a crash leaves nothing to repair.
func (o *output) rotateIfDue(n int) error {
	info, format, err := detectFormat(o.lock.path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return nil
	}

	// In a file that this output wrote, another format means that the user has changed the setting
	// or the start of the file.
	otherFormat := format != o.Format && format != ""
	if otherFormat && o.state.Path != o.lock.path {
		return fmt.Errorf("%s holds something other than this output's %s; move it away, or choose another path", o.Path, o.Format)
	}
	tooLarge := o.RotateSize > 0 && info.Size()+int64(n) > o.RotateSize
	tooOld := o.RotateAge > 0 && o.now().Sub(o.startTime(info)) >= o.RotateAge
	if !otherFormat && !tooLarge && !tooOld {
		return nil
	}
	if err := o.rotate(); err != nil {
		return fmt.Errorf("rotating %s: %w", o.Path, err)
	}
	return nil
}

func detectFormat(path string) (fs.FileInfo, string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, "", err
	}
	start, err := readAt(f, 0, formatPrefixBytes)
	if err != nil {
		return nil, "", err
	}
	return info, formatOf(start), nil
}

// startTime returns when this output first wrote to the file, which few file systems can tell.
func (o *output) startTime(info fs.FileInfo) time.Time {
	now := o.now().Round(0) // the wall clock, which goes on during a suspend
	if info.Size() == 0 || o.state.Path != o.lock.path || o.state.Started.After(now) {
		return now
	}
	return o.state.Started
}

func (o *output) rotate() error {
	path := o.lock.path
	stamps, err := rotatedStamps(path)
	if err != nil {
		return err
	}
	// Each stamp is later than the last, even if the clock has stepped back. So no file is overwritten, and the newest
	// is never the one to be removed.
	stamp := o.now().UTC().Truncate(time.Millisecond)
	if n := len(stamps); n > 0 && !stamp.After(stamps[n-1]) {
		stamp = stamps[n-1].Add(time.Millisecond)
	}
	if err := o.disk.rename(path, rotatedName(path, stamp)); err != nil {
		return err
	}
	if err := o.disk.syncFolder(filepath.Dir(path)); err != nil {
		return err
	}
	o.removeOldest(append(stamps, stamp))
	return nil
}

// removeOldest removes the rotated files beyond the number to keep. The stamps come oldest first.
func (o *output) removeOldest(stamps []time.Time) {
	if o.Keep <= 0 || len(stamps) <= o.Keep {
		return
	}
	for _, stamp := range stamps[:len(stamps)-o.Keep] {
		if err := o.disk.remove(rotatedName(o.lock.path, stamp)); err != nil {
			log.Printf("removing an old file: %v", err)
		}
	}
}

func rotatedName(path string, stamp time.Time) string {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "-" + stamp.Format(stampLayout) + ext
}

// rotatedStamps returns the stamps of the files that were rotated from path, oldest first.
func rotatedStamps(path string) ([]time.Time, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	ext := filepath.Ext(path)
	prefix := strings.TrimSuffix(name, ext) + "-"

	var stamps []time.Time
	for _, entry := range entries {
		middle := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), prefix), ext)
		stamp, err := time.Parse(stampLayout, middle)
		if err == nil && rotatedName(name, stamp) == entry.Name() {
			stamps = append(stamps, stamp)
		}
	}
	return stamps, nil
}
