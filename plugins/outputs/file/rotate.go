package file

import (
	"errors"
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
// is one rename between two batches, so a crash leaves nothing to mend.
func (o *output) rotateIfDue(n int) error {
	info, format, err := sniff(o.lock.path)
	if err != nil || info.Size() == 0 {
		return err
	}
	foreign := format != o.Format && format != ""
	switch {
	case foreign && o.state.Path != o.lock.path:
		return fmt.Errorf("%s holds something other than this output's %s; move it away, or choose another path", o.Path, o.Format)
	case foreign, // the user has changed the format, or the start of the file
		o.RotateSize > 0 && info.Size()+int64(n) > o.RotateSize,
		o.RotateAge > 0 && o.now().Sub(o.born(info)) >= o.RotateAge:
		if err := o.rotate(); err != nil {
			return fmt.Errorf("rotating %s: %w", o.Path, err)
		}
	}
	return nil
}

func sniff(path string) (fs.FileInfo, string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer f.Close()
	info, statErr := f.Stat()
	start, readErr := readAt(f, 0, sniffSize)
	return info, formatOf(start), errors.Join(statErr, readErr)
}

// born returns when this output first wrote to the file, which few file systems can tell.
func (o *output) born(info fs.FileInfo) time.Time {
	now := o.now().Round(0) // the wall clock, which goes on during a suspend
	if info.Size() == 0 || o.state.Path != o.lock.path || o.state.Born.After(now) {
		return now
	}
	return o.state.Born
}

func (o *output) rotate() error {
	path := o.lock.path
	stamps, err := rotated(path)
	if err != nil {
		return err
	}
	// Names only go forward, whatever the clock does. So no file is overwritten,
	// and the newest is never the one to be removed.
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
	for stamps = append(stamps, stamp); o.Keep > 0 && len(stamps) > o.Keep; stamps = stamps[1:] {
		if err := o.disk.remove(rotatedName(path, stamps[0])); err != nil {
			log.Printf("removing an old file: %v", err)
		}
	}
	return nil
}

func rotatedName(path string, stamp time.Time) string {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "-" + stamp.Format(stampLayout) + ext
}

// rotated returns the stamps of the files that were rotated from path, oldest first.
func rotated(path string) ([]time.Time, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	name := filepath.Base(path)
	ext := filepath.Ext(path)
	var stamps []time.Time
	for _, e := range entries {
		middle := strings.TrimSuffix(strings.TrimPrefix(e.Name(), strings.TrimSuffix(name, ext)+"-"), ext)
		if stamp, err := time.Parse(stampLayout, middle); err == nil && rotatedName(name, stamp) == e.Name() {
			stamps = append(stamps, stamp)
		}
	}
	return stamps, err
}
