package config

import (
	"errors"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// deviceList reads an input's devices_file, or what its devices_command has printed. Each row becomes the table
// that the user could have written in TOML, and is checked as one.
type deviceList struct {
	builder *inputBuilder
	doc     *document
	file    string // as the user would type it
	// printed is nil for a file.
	printed *printedList
	// keys are the settings that a column can give: the device's name, the plugin's, and in a fleet the member.
	keys []*wire.Setting

	table   *table.Table
	columns []listColumn
	// typedHeaders are those of the file, before devices_columns has renamed any.
	typedHeaders []string
	// missingKeys are required, and have been reported because no column gives them.
	missingKeys []string
}

func newDeviceList(b *inputBuilder, file string) *deviceList {
	l := &deviceList{
		builder: b,
		doc:     b.doc,
		file:    file,
		keys:    append([]*wire.Setting{lookup(deviceKeys, "name")}, b.plugin.Settings...),
	}
	l.addPinColumn()
	return l
}

func addListedDevices(b *inputBuilder, path, encoding string) {
	l := newDeviceList(b, b.doc.folder.displayPath(path))
	if ok := l.addDevices(path, encoding); !ok {
		b.input.incomplete = true
	}
}

// addDevices reports false if a mistake may have kept some device from being added.
func (l *deviceList) addDevices(path, encoding string) bool {
	l.table = l.readTable(path, encoding)
	if l.table == nil {
		return false
	}
	for _, p := range l.table.Problems {
		l.doc.addf(l.at(p.Line), "%s", p.Message)
	}
	if ok := l.readHeader(); !ok {
		return false
	}
	if err := l.checkSize(); err != nil {
		l.doc.addf(location{file: l.file}, "%v", err)
		return false
	}

	mistakesBefore := len(l.doc.mistakes)
	for _, row := range l.table.Rows {
		if len(l.doc.mistakes)-mistakesBefore >= maxListMistakes {
			l.doc.addf(l.at(row.Line), "%s", restUnreadMessage)
			return false
		}
		l.addRow(row)
	}
	return len(l.table.Problems) == 0 && l.builder.hasDevices()
}

func (l *deviceList) at(line int) location { return location{file: l.file, line: line} }

// readTable returns nil once it has reported why the file cannot be read.
func (l *deviceList) readTable(path, encoding string) *table.Table {
	inputTable := l.builder.table
	if err := table.CheckEncoding(encoding); err != nil {
		inputTable.refuseKey("encoding", "%v", err)
	}
	if inputTable.node.isRefused("encoding") {
		return nil
	}

	known := append(allHeaders(l.keys), allMeterHeaders()...)
	t, err := l.readSmallTable(path, table.Options{Encoding: encoding, Known: known, Comments: true})
	if tableErr, ok := errors.AsType[*table.Error](err); ok {
		l.doc.addf(l.at(tableErr.Line), "%s", tableErr.Message)
		return nil
	}
	if err != nil {
		inputTable.refuseKey("devices_file", "cannot read %s: %s", l.file, withoutPath(err))
		return nil
	}
	return t
}

func (l *deviceList) readSmallTable(path string, options table.Options) (*table.Table, error) {
	if l.printed != nil {
		return l.printed.read(l.builder.layout, options)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return l.builder.layout.read(file, options)
}

// readHeader finds out what each column holds. It reports false if no column gives the devices' names, without which
// the rows cannot be read.
func (l *deviceList) readHeader() bool {
	at := l.at(l.table.Header.Line)
	l.renameColumns()
	if !l.hasHeader() {
		// The first line may be a data row with a password in it, so the message does not show its cells.
		l.doc.addf(at, `no column is called "name"; the header needs one for the devices' names, with commas, semicolons or tabs between the columns`)
		return false
	}
	if len(l.table.Rows) == 0 && len(l.table.Problems) == 0 && !l.builder.hasDevices() {
		l.doc.addf(at, "there is no device under the header")
	}
	for index := range l.table.Header.Cells {
		l.addColumn(index)
	}
	l.reportMissingColumns()
	titleChecker{list: l}.check()
	return !slices.Contains(l.missingKeys, "name")
}

func (l *deviceList) addRow(row table.Row) {
	c := newNamedChecker(l.doc, l.rowNode(row), "device", "this row")
	mistakesBefore := len(l.doc.mistakes)
	if l.printed != nil {
		l.printed.refuseUntrusted(c, l.builder.plugin)
	}
	l.respellNumbers(c, row.Cells)
	l.addMeterCells(c, row.Cells)
	l.builder.addDevice(c, l.table.Decimal, mistakesBefore)
}

// rowNode returns a table with a row's settings and tags.
func (l *deviceList) rowNode(row table.Row) *node {
	at := l.at(row.Line)
	tags := &node{location: at, offset: -1, fields: map[string]*node{}}
	device := &node{location: at, fields: map[string]*node{"tags": tags}, reportedMissing: slices.Clone(l.missingKeys)}
	for i, column := range l.columns {
		if column.intendedKey != "" {
			device.markReportedMissing(column.intendedKey)
			continue
		}
		if row.Cells[i] == "" {
			continue // The input's value stands.
		}
		switch {
		case column.isPin() && meansNone(row.Cells[i]):
			device.fields[memberKey] = l.cellNode(at, i, "")
		case column.setting != nil:
			device.fields[column.setting.Name] = l.cellNode(at, i, row.Cells[i])
		case column.tag != "":
			tags.fields[column.tag] = l.cellNode(at, i, row.Cells[i])
		}
	}
	return device
}

func (l *deviceList) cellNode(at location, column int, text string) *node {
	if l.printed != nil {
		text = escapeVariables(text)
	}
	return &node{location: at, offset: column, column: l.columns[column].header, scalar: text}
}

// respellNumbers turns a row's numbers as a spreadsheet shows them into numbers as TOML has them.
func (l *deviceList) respellNumbers(c checker, cells []string) {
	for i, column := range l.columns {
		s := column.setting
		if s == nil || s.Secret || cells[i] == "" || column.isPin() && meansNone(cells[i]) {
			continue
		}
		cell := c.node.fields[s.Name]
		// The assertion holds because cellNode made this node, and has escaped what must not be expanded.
		text, err := column.notation.respell(cell.scalar.(string))
		switch {
		case err != nil:
		case s.Type == wire.Setting_INTEGER:
			text = table.Whole(text)
		case s.Type == wire.Setting_FLOAT, s.Type == wire.Setting_DURATION, s.Type == wire.Setting_SIZE:
			text, err = l.table.Decimal(text)
		}
		cell.scalar = text
		if err != nil {
			c.refuse(cell, s.Name, err.Error())
		}
	}
}
