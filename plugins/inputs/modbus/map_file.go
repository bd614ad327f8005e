package modbus

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/pointfile"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

//go:embed profiles/*.toml
var builtInProfiles embed.FS

func profileNames() []string {
	entries, _ := builtInProfiles.ReadDir("profiles") // it is compiled in
	var names []string
	for _, e := range entries {
		names = append(names, strings.TrimSuffix(e.Name(), ".toml"))
	}
	return names
}

// mapSource is a profile or a register list, with the settings that say how it is meant.
type mapSource struct {
	key     string // the setting that names it
	path    string
	options pointfile.Options
}

// builtIn returns the name of the built-in profile that is meant, or "". The
// agent has made a path of every name, so only the last part counts, and a
// file's extension keeps it apart.
func (s mapSource) builtIn() string {
	for _, name := range profileNames() {
		if s.key == "profile" && suggest.Fold(name) == suggest.Fold(filepath.Base(s.path)) {
			return name
		}
	}
	return ""
}

// mapFile is what a source held when it was read. It never changes.
type mapFile struct {
	mapSource
	stamp    fileStamp
	points   []pointSettings
	entries  []pointfile.Entry // one for each point
	unit     string
	warnings []string
	mistakes error
}

// fileStamp tells a reload that a file was edited.
type fileStamp struct {
	size     int64
	modified time.Time
}

func (s mapSource) currentStamp() fileStamp {
	info, err := os.Stat(s.path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{info.Size(), info.ModTime()}
}

func (s mapSource) load(stamp fileStamp) *mapFile {
	m := &mapFile{mapSource: s, stamp: stamp}
	f, err := s.read()
	if err != nil {
		m.mistakes = err
		return m
	}
	for _, e := range f.Entries {
		invalid := func(key, format string, args ...any) {
			f.Refuse(e.Line, "%s: %v", e.Where(key), fmt.Errorf(format, args...))
		}
		p := pointSettings{Order: "ABCD", Scale: 1}
		sound := true
		for _, key := range slices.Sorted(maps.Keys(e.Values)) {
			if err := p.set(key, e.Values[key]); err != nil {
				invalid(key, "%w", err)
				sound = false
			}
		}
		if sound {
			p.compile(false, invalid)
		}
		m.points = append(m.points, p)
	}
	m.entries = f.Entries
	m.unit = f.Unit
	for _, warning := range f.Warnings {
		m.warnings = append(m.warnings, filepath.Base(s.path)+": "+warning)
	}
	var mistakes []error
	for _, p := range f.Problems {
		mistakes = append(mistakes, sdk.InvalidAt(s.key, s.path, p.Line, "%w", p))
	}
	m.mistakes = errors.Join(mistakes...)
	return m
}

func (s mapSource) read() (*pointfile.File, error) {
	if err := table.CheckEncoding(s.options.Encoding); err != nil {
		return nil, sdk.Invalid("encoding", "%w", err)
	}
	var (
		file          fs.File
		content       *pointfile.File
		err           error
		builtIn, name = s.builtIn(), filepath.Base(s.path)
	)
	if builtIn != "" {
		file, err = builtInProfiles.Open("profiles/" + builtIn + ".toml")
	} else {
		file, err = os.Open(s.path)
	}
	if errors.Is(err, fs.ErrNotExist) && s.key == "profile" && filepath.Ext(name) == "" {
		return nil, sdk.Invalid(s.key, "%q is neither a file nor a built-in profile (%s)%s", name, strings.Join(profileNames(), ", "), suggest.Hint(name, profileNames()))
	}
	if err == nil {
		defer file.Close()
		if builtIn != "" || strings.EqualFold(filepath.Ext(name), ".toml") {
			content, err = pointfile.ReadProfile(file)
		} else {
			content, err = pointfile.ReadList(file, s.options)
		}
	}
	if bad, ok := errors.AsType[*fs.PathError](err); ok {
		err = bad.Err
	}
	if err != nil {
		return nil, sdk.Invalid(s.key, "cannot read %s: %w%s", s.path, err, s.hint())
	}
	return content, nil
}

// hint names the file beside the missing one that was likely meant.
func (s mapSource) hint() string {
	entries, _ := os.ReadDir(filepath.Dir(s.path)) // without a folder there is no hint
	var names []string
	for _, e := range entries {
		if e.Name() != filepath.Base(s.path) {
			names = append(names, e.Name())
		}
	}
	return suggest.Hint(filepath.Base(s.path), names)
}

// set gives one key the value that a file has for it.
func (s *pointSettings) set(key, text string) error {
	fields := map[string]any{
		"name": &s.Name, "register": &s.Register, "type": &s.Type, "order": &s.Order, "unit": &s.Unit,
		"length": &s.Length, "chars_per_register": &s.CharsPerRegister, "bit": &s.Bit, "bits": &s.Bits,
		"scale": &s.Scale, "offset": &s.Offset, "scale_register": &s.ScaleRegister,
		"raw_low": &s.RawLow, "raw_high": &s.RawHigh, "scaled_low": &s.ScaledLow, "scaled_high": &s.ScaledHigh,
		"invalid": &s.Invalid, "counter": &s.Counter, "device_time": &s.DeviceTime,
		"ratio": &s.Ratio, "rollover": &s.Rollover, "resets": &s.Resets, "max_per_hour": &s.MaxPerHour,
	}
	field := fields[key]
	switch f := field.(type) {
	case **int:
		*f = new(int)
		field = *f
	case **float64:
		*f = new(float64)
		field = *f
	}
	var err error
	switch f := field.(type) {
	case *string:
		*f = text
	case *literal:
		*f = literal(text)
	case *[]literal:
		for item := range strings.FieldsSeq(text) {
			*f = append(*f, literal(item))
		}
	case *int:
		*f, err = strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
	case *float64:
		*f, err = strconv.ParseFloat(text, 64)
		if err != nil || !finite(*f) {
			return fmt.Errorf("%q is not a number", text)
		}
	case *bool:
		*f = slices.Contains([]string{"true", "yes", "y", "on", "1", "x", "是"}, strings.ToLower(text))
		if !*f && !slices.Contains([]string{"false", "no", "n", "off", "0", "否"}, strings.ToLower(text)) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	default:
		return fmt.Errorf("a point has no such key%s", suggest.Hint(key, slices.Sorted(maps.Keys(fields))))
	}
	return nil
}
