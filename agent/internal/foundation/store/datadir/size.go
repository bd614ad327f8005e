package datadir

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// historyFiles are the databases that outlast the readings.
var historyFiles = []string{"ledger.db", "summaries.db", "events.db"}

// Sizes is what a data folder takes on disk.
type Sizes struct {
	Total int64
	// Readings and Streams are the store's own segments.
	Readings, Streams int64
	// History is the ledgers, summaries and events of the store and of its copies, with their write-ahead logs.
	History int64
	Damaged int64
}

// Size returns the bytes of all files in the folder.
func (d Dir) Size() int64 { return d.Measure().Total }

// Measure adds up all files in the folder. It leaves out any that go away meanwhile.
func (d Dir) Measure() Sizes {
	var sizes Sizes
	sizes.addFolder(d, "")
	return sizes
}

// addFolder adds the files in a folder, which is within the data folder's entry top, or with "" is the data folder.
func (s *Sizes) addFolder(d Dir, top string) {
	files, _ := os.ReadDir(d.Path())
	for _, file := range files {
		if top == "" && file.Type()&fs.ModeSymlink != 0 || file.IsDir() { // A subfolder may be a link to one.
			s.addFolder(Dir(filepath.Join(string(d), file.Name())), cmp.Or(top, file.Name()))
			continue
		}
		info, err := file.Info()
		if err == nil && info.Mode().IsRegular() {
			s.addFile(top, file.Name(), info.Size())
		}
	}
}

func (s *Sizes) addFile(top, name string, bytes int64) {
	s.Total += bytes
	switch top {
	case ReadingsDir:
		s.Readings += bytes
	case StreamsDir:
		s.Streams += bytes
	case DamagedDir:
		s.Damaged += bytes
	case "", CopiesDir:
		if slices.ContainsFunc(historyFiles, func(file string) bool { return strings.HasPrefix(name, file) }) {
			s.History += bytes
		}
	}
}
