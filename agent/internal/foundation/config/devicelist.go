package config

import (
	"errors"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// listedDevices adds a device for each row of a devices_file. A row becomes
// the table that the user could have written, and is checked as one.
func (il *inputLoader) listedDevices(path, encoding string) {
	keys := append([]*wire.Setting{lookup(deviceKeys, "name")}, il.plugin.Settings...)
	file := il.loader.folder.show(path)
	t := il.readList(path, file, table.Options{
		Encoding: encoding,
		Known:    append(allHeaders(keys), allMeterHeaders()...),
		Comments: true,
	})
	if t == nil {
		il.in.partial = true
		return
	}
	for _, p := range t.Problems {
		il.loader.add(place{file, p.Line}, "%s", p.Message)
		il.in.partial = true
	}
	header := place{file, t.Header.Line}
	if !hasHeader(t, keys) {
		// This may be no header but a row, with a password in it, so its cells are not shown.
		il.loader.add(header, `no column is called "name"; the header needs one for the devices' names, with commas, semicolons or tabs between the columns`)
		il.in.partial = true
		return
	}
	if len(t.Rows) == 0 && len(t.Problems) == 0 && len(il.in.Devices)+len(il.in.Disabled) == 0 {
		il.loader.add(header, "there is no device under the header")
		il.in.partial = true
	}
	columns := il.columns(t, keys, header)
	lacking := il.lackingColumns(t, columns, keys, header)
	if slices.Contains(lacking, "name") {
		il.in.partial = true
		return
	}
	if problem := il.sizeProblem(t, columns); problem != "" {
		il.loader.add(place{file, 0}, "%s", problem)
		il.in.partial = true
		return
	}
	il.decimal = t.Decimal
	earlier := len(il.loader.mistakes)
	for _, row := range t.Rows {
		if len(il.loader.mistakes)-earlier >= maxListMistakes {
			il.loader.add(place{file, row.Line}, "%s", restUnread)
			il.in.partial = true
			return
		}
		il.listedDevice(t, columns, lacking, row.Cells, place{file, row.Line})
	}
}

func (il *inputLoader) readList(path, file string, o table.Options) *table.Table {
	if err := table.CheckEncoding(o.Encoding); err != nil {
		il.refuseKey("encoding", "%v", err)
	}
	if il.node.failed("encoding") {
		return nil
	}
	t, err := readSmallFile(path, o)
	if bad, ok := errors.AsType[*table.Error](err); ok {
		il.loader.add(place{file, bad.Line}, "%s", bad.Message)
	} else if err != nil {
		il.refuseKey("devices_file", "cannot read %s: %s", file, cause(err))
	}
	return t
}

func readSmallFile(path string, o table.Options) (*table.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return table.ReadSmall(file, o)
}

func (il *inputLoader) listedDevice(t *table.Table, columns []listColumn, lacking, cells []string, at place) {
	tags := &node{place: at, offset: -1, fields: map[string]*node{}}
	row := &node{place: at, fields: map[string]*node{"tags": tags}, excused: slices.Clone(lacking)}
	for i, column := range columns {
		cell := &node{place: at, offset: i, column: column.header, scalar: cells[i]}
		switch {
		case column.meant != "":
			row.excused = append(row.excused, column.meant)
		case cells[i] == "": // the input's value stands
		case column.setting != nil:
			row.fields[column.setting.Name] = cell
		case column.tag != "":
			tags.fields[column.tag] = cell
		}
	}
	c := il.loader.checker(row, "device", "this row")
	earlierMistakes := len(il.loader.mistakes)
	for i, column := range columns {
		if s := column.setting; s != nil && cells[i] != "" && !s.Secret {
			cell := row.fields[s.Name]
			var err error
			cell.scalar, err = respell(t, s.Type, cells[i])
			if err != nil {
				c.refuse(cell, s.Name, err.Error())
			}
		}
	}
	il.meterCells(c, columns, cells)
	il.device(c, earlierMistakes)
}

// respell turns a number as a spreadsheet shows it into one as TOML has it.
func respell(t *table.Table, typ wire.Setting_Type, cell string) (string, error) {
	switch typ {
	case wire.Setting_INTEGER:
		return table.Whole(cell), nil
	case wire.Setting_FLOAT, wire.Setting_DURATION, wire.Setting_SIZE:
		return t.Decimal(cell)
	}
	return cell, nil
}
