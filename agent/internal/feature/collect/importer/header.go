package importer

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// absent is the index of something that is not there.
const absent = -1

// plainRemark matches a remark on a time column that adds nothing to what the cells show.
// A pattern such as dd/mm/yyyy is not trusted, since spreadsheets respell the cells under it.
var plainRemark = regexp.MustCompile(`^(local( time)?|unix.*|epoch|s|ms|iso.*|[ymdhst:./ -]{5,})?$`)

// layout says what each column of a table holds.
type layout struct {
	table    *table.Table
	options  Options
	sources  []*sdk.Source
	mistakes *mistakeList

	dateColumn, timeColumn, deviceColumn int
	pointColumns                         []*column
	// onlyDevice is the device of all rows, when no column names it.
	onlyDevice *sdk.Source
	zone       *time.Location // of times that name none
}

// readHeader returns as much of the layout as it can make out, and notes the mistakes.
func readHeader(t *table.Table, sources []*sdk.Source, options Options, mistakes *mistakeList) *layout {
	l := &layout{
		table:        t,
		options:      options,
		sources:      sources,
		mistakes:     mistakes,
		dateColumn:   absent,
		timeColumn:   absent,
		deviceColumn: absent,
		zone:         options.Zone,
	}
	points := pointNames(sources)
	if looksLikeData(t.Header.Cells, points) {
		l.addMistake("", "the table has no header; add a first line that names its columns: time, and points such as %s",
			listFirstFew(points))
		return l
	}

	allKnown := l.assignColumns(points)
	if l.timeColumn == absent {
		l.timeColumn = l.dateColumn
		l.dateColumn = absent
	}
	if l.timeColumn == absent {
		l.addMistake("", `no column is called "time"; the table needs a header with time, device and the names of points`)
	}
	if len(l.pointColumns) == 0 && allKnown {
		l.addMistake("", "no column is named after a point; the input has %s", listFirstFew(points))
	}
	l.chooseDevice()
	return l
}

// looksLikeData reports whether every cell of a line begins with a digit, and none names a point.
func looksLikeData(cells, points []string) bool {
	for _, cell := range cells {
		if cell == "" || cell[0] < '0' || cell[0] > '9' || slices.Contains(points, cell) {
			return false
		}
	}
	return true
}

// addMistake notes a mistake in the header's line.
func (l *layout) addMistake(header, format string, args ...any) {
	l.mistakes.add(l.table.Header.Line, header, format, args...)
}

func (l *layout) header(column int) string { return l.table.Header.Cells[column] }

// assignColumns finds what each column holds, and reports whether it knew them all.
func (l *layout) assignColumns(points []string) bool {
	ignored := l.ignoredColumns()
	headerOf := map[string]string{} // by content
	allKnown := true
	for i, header := range l.table.Header.Cells {
		if ignored[i] {
			continue
		}
		content, ok := l.assignColumn(i, points)
		if !ok {
			allKnown = false
			continue
		}
		if earlier, ok := headerOf[content]; ok {
			l.addMistake(header, "%q holds %s too; leave one out with --ignore", earlier, content)
		}
		headerOf[content] = header
	}
	return allKnown
}

// assignColumn returns what a column holds, in words. It notes a mistake if the header is unknown.
func (l *layout) assignColumn(i int, points []string) (content string, ok bool) {
	header := l.header(i)
	name, remark := splitHeader(header)
	if isOneOf(header, points) { // the brackets are part of the point's name
		name = header
		remark = ""
	}

	point := findName(name, points, foldHeader)
	switch {
	case point != absent:
		l.pointColumns = append(l.pointColumns, newColumn(l.table, i, points[point], remark))
		return "the point " + points[point], true
	case isOneOf(name, timeHeaders):
		l.timeColumn = i
		l.readTimeRemark(header, remark)
		return "the time", true
	case isOneOf(name, dateHeaders):
		l.dateColumn = i
		l.readTimeRemark(header, remark)
		return "the date", true
	case isOneOf(name, deviceHeaders):
		l.deviceColumn = i
		return "the device", true
	}

	hint := suggest.Hint(name, slices.Concat(points, []string{"time", "date", "device"}))
	if hint == "" {
		hint = "; its points are " + listFirstFew(points) + "."
	}
	l.addMistake(header, "the input has no such point%s Rename the column, or leave it out with --ignore %q", hint, header)
	return "", false
}

// ignoredColumns returns the columns that --ignore names, with or without what is in their brackets.
func (l *layout) ignoredColumns() map[int]bool {
	headers := l.table.Header.Cells
	var names []string
	for _, header := range headers {
		name, _ := splitHeader(header)
		names = append(names, name)
	}

	ignored := map[int]bool{}
	for _, name := range l.options.Ignore {
		i := findName(name, headers, foldHeader)
		if i == absent {
			i = findName(name, names, foldHeader)
		}
		if i == absent {
			l.addMistake("", "--ignore %q names no column%s", name, suggest.Hint(name, headers))
			continue
		}
		ignored[i] = true
	}
	return ignored
}

// readTimeRemark applies the zone in a header such as "Time (UTC)". Ignoring it would shift every row.
func (l *layout) readTimeRemark(header, remark string) {
	lower := strings.ToLower(remark)
	if plainRemark.MatchString(lower) {
		return
	}

	// A bare name such as CET may or may not mean daylight saving too.
	unambiguous := strings.Contains(remark, "/") || offsetOnly.MatchString(lower)
	zone, ok := Zone(remark)
	if !ok || !unambiguous {
		l.addMistake(header,
			"%q is no zone such as UTC, UTC+8 or Europe/Berlin; take it out of the header and give --timezone", remark)
		return
	}
	l.zone = zone
}

// chooseDevice makes sure that exactly one thing says which device a row is of.
func (l *layout) chooseDevice() {
	wanted := l.options.Device
	if l.deviceColumn != absent {
		if wanted != "" {
			header := l.header(l.deviceColumn)
			l.addMistake(header,
				"the table names its devices, and so does --device; drop the flag, or add --ignore %q", header)
		}
		return
	}

	names := l.deviceNames()
	if wanted == "" && len(l.sources) == 1 {
		l.onlyDevice = l.sources[0]
		return
	}
	if wanted == "" {
		l.addMistake("", `no column is called "device"; add one, or name one of %s with --device`, listFirstFew(names))
		return
	}

	i := findName(wanted, names, foldDevice)
	if i == absent {
		l.mistakes.add(0, "", "--device: %s", describeUnknownDevice(wanted, names))
		return
	}
	l.onlyDevice = l.sources[i]
}

func (l *layout) deviceNames() []string {
	names := make([]string, len(l.sources))
	for i, source := range l.sources {
		names[i] = source.Device
	}
	return names
}

// timeHeader returns the header under which a mistake in a row's time is listed.
func (l *layout) timeHeader() string {
	switch {
	case l.dateColumn != absent:
		return l.header(l.dateColumn)
	case l.timeColumn != absent:
		return l.header(l.timeColumn)
	}
	return ""
}
