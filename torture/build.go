//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// bug is a change to one file, which reaches the compiler through an overlay.
type bug struct {
	file string
	// at is a text that the file has exactly once, and code is inserted just before it.
	at, code string
	// declares is appended to the file.
	declares string
}

// bugs can be planted with --plant, to show that the storm finds them.
var bugs = map[string]bug{
	"early-cursor": {
		file: "agent/internal/feature/follow/deliver/delivery.go",
		at:   "refused, err := d.output.Write(",
		code: "_ = d.cursor.Advance(b.end, 0, nil)\n",
	},
	"no-resume": {
		file: "agent/internal/feature/follow/deliver/delivery.go",
		at:   "stored := d.cursor.Resume(mark)",
		code: "mark = \"\"\n",
	},
	"no-outage": {
		file: "agent/internal/foundation/store/ledger/roll.go",
		at:   "if !from.Before(to) {",
		code: "to = from\n",
	},
	// One Good reading in fifty gets the values of its device's poll before.
	"wrong-slot": {
		file:     "agent/internal/feature/collect/poll/polls.go",
		at:       "d.flagRepeat(f, row)",
		declares: "var planted int\n",
		code: `
		if last := d.measured; len(row.Problems) == 0 {
			d.measured = &frame.Values{}
			d.measured.AppendRange(&f.Values, row.Start, row.End)
			if planted++; planted%50 == 0 && last != nil {
				for point := range row.Points() {
					f.Values.Set(row.Start+point, last.At(point))
				}
			}
		}
		`,
	},
	// One in fifty gets those of the device of its input that answered before it, in the same slot.
	"wrong-device": {
		file:     "agent/internal/feature/collect/poll/polls.go",
		at:       "d.flagRepeat(f, row)",
		declares: "var planted int\nvar other = &sdk.Reading{}\n",
		code: `
		if len(row.Problems) == 0 {
			if planted++; planted%50 == 0 && other.Slot.Equal(j.slot) && other.Source.Input == d.Source.Input {
				for point, value := range other.Values[:min(len(other.Values), row.Points())] {
					f.Values.Set(row.Start+point, value)
				}
			}
			other = f.Reading(row)
		}
		`,
	},
}

func moduleRoot() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the source; run this inside the repository: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// overlay writes the changed file into dir, and returns the compiler's flag.
func (b bug) overlay(root, dir string) (string, error) {
	originalPath := filepath.Join(root, b.file)
	original, err := os.ReadFile(originalPath)
	if err != nil {
		return "", err
	}
	if strings.Count(string(original), b.at) != 1 {
		return "", fmt.Errorf("%s does not have %q exactly once; update the bug in torture/build.go", b.file, b.at)
	}

	changedPath := filepath.Join(dir, "planted.go")
	changed := strings.Replace(string(original), b.at, b.code+b.at, 1) + b.declares
	if err := os.WriteFile(changedPath, []byte(changed), 0o600); err != nil {
		return "", err
	}

	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{originalPath: changedPath}})
	if err != nil {
		return "", err
	}
	overlayPath := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlayPath, overlay, 0o600); err != nil {
		return "", err
	}
	return "-overlay=" + overlayPath, nil
}

// build makes the programs in bin, which no other agent runs from.
func build(o options, bin string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(bin, 0o700); err != nil {
		return err
	}

	args := []string{"build", "-o", bin + "/"}
	if o.race {
		args = append(args, "-race")
	}
	if o.bug != "" {
		flag, err := bugs[o.bug].overlay(root, bin)
		if err != nil {
			return err
		}
		args = append(args, flag)
	}
	args = append(args, "./cmd/rollcall")
	for _, name := range plugins {
		args = append(args, "./cmd/rollcall-"+name)
	}

	cmd := exec.Command("go", args...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, out)
	}
	return nil
}
