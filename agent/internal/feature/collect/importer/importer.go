// Package importer turns a table that a device saved, or a person typed, into
// readings on an input's slots. It does no I/O and guesses nothing: what can be
// read in two ways is a mistake that says how to resolve it.
//
// Start reading at [Parse], whose steps are in header.go, rows.go, date.go, zone.go and slot.go.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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
	// DateOrder is "dmy", "mdy" or "ymd"; by default the whole column decides.
	DateOrder string
	// TimeFormat says how to read times that are plain numbers; by default their size does.
	TimeFormat string
	// Tolerance is how far a row may be from its slot; 0 means half the interval.
	Tolerance time.Duration
	// Ignore lists the columns to leave out.
	Ignore []string
	// ApplyRatio says that the values are as the meters show them. Parse does not multiply them; the agent does later.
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

// Note says something about a line of the file.
type Note struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// row is a line of the table on its way to being a reading.
type row struct {
	line      int
	source    *sdk.Source // nil if its device is unknown
	values    []sdk.Value
	hasMarker bool   // a cell held a no-value marker
	timeText  string // the time as it was typed, for messages
	stamp     stamp
	// at is first what the wall clock showed, as if in UTC, and after resolveZones the instant.
	at time.Time

	slot       time.Time
	slotLength time.Duration
	refiledBy  *refiler // set if the slot is at the row's own time, and is none of the input's
	refusal    string   // why it can have no slot
}

// Parse reads the file called name for the devices of one input. The error is
// for a bad file or flag, and lists the mistakes, one on each line, or else is that of Recorded.
func Parse(name string, data []byte, sources []*sdk.Source, options Options) (Result, error) {
	options.Zone = cmp.Or(options.Zone, time.UTC)
	options.DateOrder = strings.ToLower(options.DateOrder)
	options.TimeFormat = strings.ToLower(options.TimeFormat)
	if err := options.validate(); err != nil {
		return Result{}, err
	}

	mistakes := &mistakeList{file: name}
	t, err := readTable(data, sources, options.Encoding, mistakes)
	if err != nil {
		return Result{}, err
	}
	layout := readHeader(t, sources, options, mistakes)
	if len(t.Rows) == 0 && len(mistakes.notes) == 0 {
		mistakes.add(t.Header.Line, "", "the table has a header and no rows")
	}

	reader := newRowReader(layout)
	rows := reader.readAll()
	resolveTimes(rows, layout)
	if err := mistakes.err(); err != nil {
		return Result{}, err
	}

	result, err := fileRowsInSlots(rows, options)
	if err != nil {
		return Result{}, err
	}
	result.Notices = append(result.Notices, ratioNotices(options.ApplyRatio, reader.valuesWithRatio)...)
	result.Markers = reader.markers
	result.FirstMarkers = reader.firstMarkers
	return result, nil
}

// readTable returns an error if the file is no table at all, and notes lesser mistakes.
func readTable(data []byte, sources []*sdk.Source, encoding string, mistakes *mistakeList) (*table.Table, error) {
	t, err := table.Read(bytes.NewReader(data), table.Options{Encoding: encoding, Known: knownHeaders(sources)})
	if tableErr, ok := errors.AsType[*table.Error](err); ok {
		message := strings.Replace(tableErr.Message, "set encoding", "set --encoding", 1)
		mistakes.add(tableErr.Line, "", "%s", message)
		return nil, mistakes.err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", mistakes.file, err)
	}

	for _, problem := range t.Problems {
		mistakes.add(problem.Line, "", "%s", problem.Message)
	}
	return t, nil
}

// resolveTimes gives each row its instant, or notes a mistake.
func resolveTimes(rows []*row, l *layout) {
	column := l.timeHeader()
	if holdsPeriods(rows) {
		l.mistakes.add(rows[0].line, column,
			"%q is a period; give the one time at which the values were read, which for a counter is the period's end",
			rows[0].timeText)
		return
	}

	ok := resolveDates(rows, l.options.DateOrder, column, l.mistakes)
	if ok {
		resolveZones(rows, l.zone, column, l.mistakes)
	}
}

func (o Options) validate() error {
	var errs []error
	if o.DateOrder != "" && orderNamed(o.DateOrder) < 0 {
		errs = append(errs, fmt.Errorf("--date-order %q is not dmy, mdy or ymd", o.DateOrder))
	}
	if o.TimeFormat != "" && o.TimeFormat != excelFormat && unixUnits[o.TimeFormat] == 0 {
		errs = append(errs, fmt.Errorf(
			"--time-format %q is not unix, unix_ms, unix_us, unix_ns or excel; written dates need no format", o.TimeFormat))
	}
	if o.Tolerance < 0 {
		errs = append(errs, fmt.Errorf("--tolerance %s is negative", o.Tolerance))
	}
	if err := table.CheckEncoding(o.Encoding); err != nil {
		errs = append(errs, fmt.Errorf("--encoding: %w", err))
	}
	return errors.Join(errs...)
}
