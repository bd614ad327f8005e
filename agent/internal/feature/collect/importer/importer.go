// Package importer turns a table that a device saved, or a person typed, into
// readings on an input's slots. It does no I/O and guesses nothing: what can be
// read in two ways is a mistake that names the way out.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// Options holds the flags of `rollcall import`, and the time.
type Options struct {
	Zone *time.Location // of times that name none; nil means UTC
	Now  time.Time      // rows after it are refused
	// Device names the device of a table that has no device column.
	Device   string
	Encoding string
	// DateOrder is "dmy", "mdy" or "ymd"; by default the whole column settles it.
	DateOrder string
	// TimeFormat says how to read times that are plain numbers; by default their size does.
	TimeFormat string
	// Tolerance is how far a row may be from its slot; 0 means half the interval.
	Tolerance time.Duration
	// Ignore lists the columns to leave out.
	Ignore []string
	// ApplyRatio says that the values are as the meters show them, and not yet multiplied. They stay so.
	ApplyRatio bool
	// Limits has, by a device's name, an entry for each of its points, as the meter shows it.
	Limits map[string][]sdk.Limits
	// Recorded returns the slots on which a device has records in a period, in order. Nil means none.
	Recorded func(device string, from, to time.Time) ([]Stretch, error)
}

// Result accounts for every row: each is a reading, is refused, or holds only markers.
type Result struct {
	// Readings keep the file's order. Rows with the very same time are all here.
	// Their sources are copies, with only the points that the table has columns for.
	// A row that is filed at its own time has a source with the schedule that fits it.
	Readings []*sdk.Reading
	Rows     int
	Refused  []Note
	// Markers counts the cells that held a no-value marker, and FirstMarkers lists some.
	Markers      int
	FirstMarkers []Note
	// Notices are sentences about how the rows were taken.
	Notices []string
}

// markersShown is enough to see which cells were taken for markers.
const markersShown = 20

// Note says something about a line of the file.
type Note struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// row is a line of the table on its way to being a reading.
type row struct {
	line   int
	source *sdk.Source
	values []sdk.Value
	marked bool   // a cell held a no-value marker
	typed  string // the time, for messages
	stamp  stamp
	at     time.Time

	slot      time.Time
	length    time.Duration // of the slot
	refiledBy *refiler      // if the slot is at the row's own time, and is none of the input's
	refusal   string        // why it can have no slot
}

// Parse reads the file called name for the devices of one input. The error is
// for a bad file or flag, and lists the mistakes, one on each line, or else is that of Recorded.
func Parse(name string, data []byte, sources []*sdk.Source, o Options) (Result, error) {
	o.Zone = cmp.Or(o.Zone, time.UTC)
	o.DateOrder, o.TimeFormat = strings.ToLower(o.DateOrder), strings.ToLower(o.TimeFormat)
	if err := o.check(); err != nil {
		return Result{}, err
	}
	m := &mistakes{file: name}
	t, err := table.Read(bytes.NewReader(data), table.Options{Encoding: o.Encoding, Known: knownHeaders(sources)})
	if bad, ok := errors.AsType[*table.Error](err); ok {
		m.add(bad.Line, "", "%s", strings.Replace(bad.Message, "set encoding", "set --encoding", 1))
		return Result{}, m.err()
	} else if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	for _, p := range t.Problems {
		m.add(p.Line, "", "%s", p.Message)
	}
	l := readHeader(t, sources, o, m)
	if len(t.Rows) == 0 && len(m.notes) == 0 {
		m.add(t.Header.Line, "", "the table has a header and no rows")
	}
	rows := l.readRows(m)
	if !givesPeriods(rows, l.timeHeader(), m) && settleDates(rows, o, l.timeHeader(), m) {
		settleZones(rows, l.zone, l.timeHeader(), m)
	}
	if err := m.err(); err != nil {
		return Result{}, err
	}
	result, err := place(rows, o)
	if err != nil {
		return Result{}, err
	}
	result.Notices = append(result.Notices, l.ratioNotices()...)
	result.Markers = l.markers
	result.FirstMarkers = l.firstMarkers
	return result, nil
}

func (o Options) check() error {
	var errs []error
	if o.DateOrder != "" && !slices.Contains(orderNames[:], o.DateOrder) {
		errs = append(errs, fmt.Errorf("--date-order %q is not dmy, mdy or ymd", o.DateOrder))
	}
	if _, unix := unixUnits[o.TimeFormat]; !unix && o.TimeFormat != "" && o.TimeFormat != excel {
		errs = append(errs, fmt.Errorf("--time-format %q is not unix, unix_ms, unix_us, unix_ns or excel; written dates need no format", o.TimeFormat))
	}
	if o.Tolerance < 0 {
		errs = append(errs, fmt.Errorf("--tolerance %s is negative", o.Tolerance))
	}
	if err := table.CheckEncoding(o.Encoding); err != nil {
		errs = append(errs, fmt.Errorf("--encoding: %w", err))
	}
	return errors.Join(errs...)
}
