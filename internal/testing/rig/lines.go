package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Line is a record as a JSON line, read without Rollcall's own code.
type Line struct {
	Kind, Site, Input, Device string
	ID                        string // of an event
	Slot, From, To            time.Time
	CollectedAt               time.Time `json:"collected_at"`
	DeviceTime                time.Time `json:"device_time"`
	Revision                  int
	Quality, Reason           string
	Flags                     []string
	Tags                      map[string]string
	Values                    map[string]any
	Problems                  map[string]Problem
	Fields                    map[string]any // of an event
}

// Problem is why a point is not Good.
type Problem struct {
	Quality, Reason string
	Value           any
}

// Lines reads JSON lines. It leaves out a last one that is still being written.
func Lines(text string) ([]Line, error) {
	var lines []Line
	for raw := range bytes.Lines([]byte(text)) {
		if !bytes.HasSuffix(raw, []byte("\n")) {
			break
		}
		var line Line
		if err := json.Unmarshal(raw, &line); err != nil {
			return nil, fmt.Errorf("%w: %s", err, raw)
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// File reads a file of JSON lines in the folder. One that is not there has none.
func (s Site) File(name string) ([]Line, error) {
	text, err := os.ReadFile(filepath.Join(s.Dir, name))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	return Lines(string(text))
}
