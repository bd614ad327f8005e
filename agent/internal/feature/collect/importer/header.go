package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

var (
	timeHeaders = []string{
		"time", "timestamp", "datetime", "date/time", "date & time", "date and time", "ts", "slot", "time of day",
		"zeit", "uhrzeit", "zeitstempel", "时间", "时刻", "时间戳", "日期时间", "采集时间", "记录时间", "抄表时间",
	}
	dateHeaders   = []string{"date", "day", "datum", "日期"}
	deviceHeaders = []string{"device", "device name", "meter", "gerät", "设备", "设备名称"}

	bracketed = regexp.MustCompile(`^(.+?)\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]$`)
)

const absent = -1

// layout says what each column of a table holds.
type layout struct {
	table              *table.Table
	options            Options
	sources            []*sdk.Source
	date, time, device int
	only               *sdk.Source    // the device, when no column names it
	zone               *time.Location // of times that name none
	columns            []*column
	markers            int // how many cells held one
	firstMarkers       []Note
	withRatio          int // values of points that a ratio applies to
}

func knownHeaders(sources []*sdk.Source) []string {
	known := map[string]bool{}
	for _, header := range slices.Concat(timeHeaders, dateHeaders, deviceHeaders) {
		known[header] = true
		known[header+"(UTC)"] = true
	}
	for _, s := range sources {
		for _, p := range s.Points {
			known[p.Name] = true
			known[p.Name+"("+p.Unit+")"] = true
			known[p.Name+"["+p.Unit+"]"] = true
		}
	}
	return slices.Collect(maps.Keys(known))
}

func pointNames(sources []*sdk.Source) []string {
	names := map[string]bool{}
	for _, s := range sources {
		for _, p := range s.Points {
			names[p.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// match returns the index of name, or else of the only one that is spelled like it.
func match(name string, names []string, fold func(string) string) int {
	if at := slices.Index(names, name); at >= 0 {
		return at
	}
	found, folded := absent, fold(name)
	for i, candidate := range names {
		if fold(candidate) == folded {
			if found != absent {
				return absent
			}
			found = i
		}
	}
	return found
}

// foldDevice forgives what cannot be seen, and letter case. It keeps
// punctuation, since "m1-2" and "m12" are different meters.
func foldDevice(name string) string { return strings.ToLower(norm.NFKC.String(name)) }

// foldHeader is [suggest.Fold], however an accent is encoded.
func foldHeader(name string) string { return suggest.Fold(norm.NFC.String(name)) }

// splitHeader parts "Energy (kWh)" into its name and what is in the brackets.
func splitHeader(header string) (name, remark string) {
	header = width.Fold.String(header)
	if m := bracketed.FindStringSubmatch(header); m != nil {
		return m[1], m[2]
	}
	return header, ""
}

func readHeader(t *table.Table, sources []*sdk.Source, o Options, m *mistakes) *layout {
	l := &layout{table: t, options: o, sources: sources, date: absent, time: absent, device: absent, zone: o.Zone}
	line := t.Header.Line
	headers := t.Header.Cells
	points := pointNames(sources)
	if !slices.ContainsFunc(headers, func(h string) bool { return h == "" || h[0] < '0' || h[0] > '9' || slices.Contains(points, h) }) {
		m.add(line, "", "the table has no header; add a first line that names its columns: time, and points such as %s", some(points))
		return l
	}
	ignored := l.ignored(m)
	taken := map[string]string{}
	unknown := false
	for i, header := range headers {
		if ignored[i] {
			continue
		}
		name, remark := splitHeader(header)
		if match(header, points, foldHeader) != absent {
			name = header
			remark = ""
		}
		var holds string
		switch point := match(name, points, foldHeader); {
		case point != absent:
			holds = "the point " + points[point]
			l.columns = append(l.columns, newColumn(t, i, points[point], remark))
		case match(name, timeHeaders, foldHeader) != absent:
			holds = "the time"
			l.time = i
			l.readTimeRemark(header, remark, m)
		case match(name, dateHeaders, foldHeader) != absent:
			holds = "the date"
			l.date = i
			l.readTimeRemark(header, remark, m)
		case match(name, deviceHeaders, foldHeader) != absent:
			holds = "the device"
			l.device = i
		default:
			unknown = true
			hint := suggest.Hint(name, slices.Concat(points, []string{"time", "date", "device"}))
			if hint == "" {
				hint = "; its points are " + some(points) + "."
			}
			m.add(line, header, "the input has no such point%s Rename the column, or leave it out with --ignore %q", hint, header)
			continue
		}
		if first, twice := taken[holds]; twice {
			m.add(line, header, "%q holds %s too; leave one out with --ignore", first, holds)
		}
		taken[holds] = header
	}
	if l.time == absent {
		l.time = l.date
		l.date = absent
	}
	if l.time == absent {
		m.add(line, "", `no column is called "time"; the table needs a header with time, device and the names of points`)
	}
	if len(l.columns) == 0 && !unknown {
		m.add(line, "", "no column is named after a point; the input has %s", some(points))
	}
	l.chooseDevice(m)
	return l
}

func (l *layout) ignored(m *mistakes) map[int]bool {
	headers := l.table.Header.Cells
	var names []string
	for _, header := range headers {
		name, _ := splitHeader(header)
		names = append(names, name)
	}
	ignored := map[int]bool{}
	for _, name := range l.options.Ignore {
		at := match(name, headers, foldHeader)
		if at == absent {
			at = match(name, names, foldHeader)
		}
		if at == absent {
			m.add(l.table.Header.Line, "", "--ignore %q names no column%s", name, suggest.Hint(name, headers))
		}
		ignored[at] = true
	}
	return ignored
}

var (
	zoneRemark = regexp.MustCompile(`^` + zonePattern + `$`)
	// plainRemark adds nothing that the cells do not show. A pattern such as
	// dd/mm/yyyy is not trusted, since spreadsheets respell the cells under it.
	plainRemark = regexp.MustCompile(`^(local( time)?|unix.*|epoch|s|ms|iso.*|[ymdhst:./ -]{5,})?$`)
)

// Zone reads a zone's name, such as Europe/Berlin, or a fixed offset, such as +01:00 or UTC+8.
func Zone(text string) (*time.Location, bool) {
	if lower := strings.ToLower(text); zoneRemark.MatchString(lower) {
		offset, ok := parseOffset(lower)
		return time.FixedZone(text, offset), ok
	}
	zone, err := time.LoadLocation(text)
	return zone, err == nil
}

// readTimeRemark obeys "Time (UTC)", which would otherwise shift every row.
func (l *layout) readTimeRemark(header, remark string, m *mistakes) {
	if plainRemark.MatchString(strings.ToLower(remark)) {
		return
	}
	// A bare name such as CET may or may not mean daylight saving too.
	if zone, ok := Zone(remark); ok && (strings.Contains(remark, "/") || zoneRemark.MatchString(strings.ToLower(remark))) {
		l.zone = zone
		return
	}
	m.add(l.table.Header.Line, header, "%q is no zone such as UTC, UTC+8 or Europe/Berlin; take it out of the header and give --timezone", remark)
}

func (l *layout) chooseDevice(m *mistakes) {
	line, names := l.table.Header.Line, l.deviceNames()
	switch wanted := l.options.Device; {
	case l.device != absent && wanted != "":
		header := l.table.Header.Cells[l.device]
		m.add(line, header, "the table names its devices, and so does --device; drop the flag, or add --ignore %q", header)
	case l.device != absent:
	case wanted != "":
		if at := match(wanted, names, foldDevice); at != absent {
			l.only = l.sources[at]
		} else {
			m.add(0, "", "--device: %s", noDevice(wanted, names))
		}
	case len(l.sources) == 1:
		l.only = l.sources[0]
	default:
		m.add(line, "", `no column is called "device"; add one, or name one of %s with --device`, some(names))
	}
}

func (l *layout) deviceNames() []string {
	names := make([]string, len(l.sources))
	for i, s := range l.sources {
		names[i] = s.Device
	}
	return names
}

func (l *layout) timeHeader() string {
	switch {
	case l.date != absent:
		return l.table.Header.Cells[l.date]
	case l.time != absent:
		return l.table.Header.Cells[l.time]
	}
	return ""
}

// some lists the first few names.
func some(names []string) string {
	const few = 8
	if len(names) > few {
		return strings.Join(names[:few], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
