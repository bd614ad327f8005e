package pointfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// check looks for signs that a list whose rows are all valid means something other than what was read.
func (l *list) check() {
	if l.addresses.assumedZeroBased && !l.addresses.sawZero {
		l.warn(`addresses are taken as counted from 0; set addressing = "wire" if that is so, or "one_based" if the manual counts from 1`)
	}
	l.checkNames()
	l.checkOffsets()
	l.checkBitTen()
	l.checkLengths()
	l.checkPadding()
	if len(l.Entries) == 0 && len(l.Problems) == 0 {
		l.Refuse(l.table.Header.Line, "there is no point under the header")
	}
}

// checkOffsets refuses a column Offset that repeats the address, counted from another base.
func (l *list) checkOffsets() {
	bases := map[int]bool{}
	starts := map[int]bool{}
	for i, e := range l.Entries {
		if e.Values["offset"] == "" {
			continue
		}
		offset, err := strconv.Atoi(table.Whole(e.Values["offset"]))
		if err != nil {
			return
		}
		start := l.placements[i].Start
		bases[start-offset] = true
		starts[start] = true
	}
	if len(bases) == 1 && len(starts) > 1 {
		l.Refuse(l.table.Header.Line,
			"%s rises with the address, so it seems to be a part of it, but an offset is added to the value; put # before the header",
			formatColumn(l.headers["offset"]))
	}
}

// checkBitTen warns of an address such as 40001.1, which is also what a
// spreadsheet makes of 40001.10, unless another address has kept its last 0.
func (l *list) checkBitTen() {
	var ambiguousLines []int
	for _, row := range l.table.Rows {
		address := strings.Replace(l.cell(row, "register"), ",", ".", 1)
		word, bit, _ := strings.Cut(address, ".")
		if _, err := strconv.Atoi(word); err != nil {
			continue
		}
		switch bit {
		case "0", "10":
			return
		case "1":
			ambiguousLines = append(ambiguousLines, row.Line)
		}
	}
	if len(ambiguousLines) > 0 {
		l.warn("a spreadsheet turns bit .10 into .1, so check %s; write .01 for bit 1, or use a column Bit", formatLines(ambiguousLines))
	}
}

// checkLengths refuses a length column that counts bytes but was read as registers. That would make an Int
// twice as wide as it is, with the next point as its low half.
func (l *list) checkLengths() {
	if l.headers[keyBytes] != "" {
		return
	}
	lineAt := map[register.Span]int{}
	for i, p := range l.placements {
		lineAt[p.Span] = l.Entries[i].Line
	}
	for i, p := range l.placements {
		e := l.Entries[i]
		length, _ := strconv.Atoi(e.Values["length"])
		half := p.Span
		half.Start += length / 2
		other := lineAt[half]
		if p.widthFromLength && length > 1 && other != 0 {
			l.Refuse(e.Line, `%s: %d registers would take in the point on line %d; if the column counts bytes, call it "Bytes", or else write the type with its width, as in int32`,
				e.Where("length"), length, other)
			return
		}
	}
}

var paddedAddress = regexp.MustCompile(`^0\d{3}$`)

// checkPadding warns of addresses such as 0048, which is how most manuals print hex.
func (l *list) checkPadding() {
	if l.addresses.hex || slices.Contains(decimalHeaders, fold(l.headers["register"])) {
		return
	}
	for _, row := range l.table.Rows {
		if cell := l.cell(row, "register"); paddedAddress.MatchString(cell) && cell > "0009" {
			l.warn(`%s on line %d is taken as decimal; call the column "Address (hex)" or "Address (dec)" to say which it is`,
				cell, row.Line)
			return
		}
	}
}

var (
	decimalHeaders = []string{"address(dec)", "address(decimal)", "地址(十进制)"}
	tableHeading   = regexp.MustCompile(`holdingregister|inputregister|discreteinput|\bcoils|保持寄存器|输入寄存器|离散输入`)
)

// checkHeading refuses a heading that names one table, above addresses that register_table puts in another.
func (l *list) checkHeading(heading table.Row, under []placement) {
	named := tableHeading.FindAllString(fold(heading.Cells[0]), -1)
	if len(named) != 1 {
		return
	}
	meant, _ := parseTable(named[0], false) // the pattern admits only tables' names
	if slices.ContainsFunc(under, func(p placement) bool { return p.tableFromSetting && p.Table != meant }) {
		l.Refuse(heading.Line, "the heading says %q, but register_table is %q; give each row its table in a column Table",
			heading.Cells[0], l.options.Table)
	}
}
