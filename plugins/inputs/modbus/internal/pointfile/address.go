package pointfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

var (
	bareHex = regexp.MustCompile(`^[0-9a-fA-F]+$`)
	// addressRange is an address with the last of its registers after it.
	addressRange = regexp.MustCompile(`^\w*\d\w*\s*(?:[-–~/]|\.\.+)\s*\w+$`)
	// formattedAddress is an address that a spreadsheet has shown as a quantity, and perhaps rounded.
	// formattedAddress is an address that a spreadsheet has formatted as a number, and perhaps rounded.
	formattedAddress = regexp.MustCompile(`^\d{1,3}[.,\pZ'’]\d{3}([.,]\d+)?$|^\d([.,]\d+)?[eE]\+\d+$`)
)

// addressParser reads the addresses of one list, and remembers what they show of its numbering.
type addressParser struct {
	options Options
	hex     bool // the header says that addresses are in hex

	assumedZeroBased bool // a plain number was taken as counted from 0
	sawZero          bool // one such number was 0, which proves that the list counts from 0
}

// parse reads an address cell. rowTable is the table that the row names, or 0.
// fromSetting reports whether register_table had to supply the table.
func (p *addressParser) parse(cell string, rowTable register.Table) (at register.Listed, fromSetting bool, err error) {
	cell, err = p.normalize(cell)
	if err != nil {
		return at, false, err
	}

	at, err = register.ParseListed(cell, rowTable, p.options.Numbering)
	fromSetting = errors.Is(err, register.ErrAmbiguousNumbering) && rowTable == 0 && p.options.Table != ""
	if fromSetting {
		at, err = p.parseInDefaultTable(cell)
	}
	if err != nil {
		return at, false, err
	}

	if at.Assumed {
		p.assumedZeroBased = true
		p.sawZero = p.sawZero || at.Start == 0
	}
	return at, fromSetting, nil
}

func (p *addressParser) parseInDefaultTable(cell string) (register.Listed, error) {
	defaultTable, err := parseTable(p.options.Table, false)
	if err != nil {
		return register.Listed{}, err
	}
	return register.ParseListed(cell, defaultTable, p.options.Numbering)
}

// normalize refuses a cell that is a range or a formatted number, and adds 0x to the addresses of a hex
// column.
func (p *addressParser) normalize(cell string) (string, error) {
	cell = width.Fold.String(cell)
	switch {
	case formattedAddress.MatchString(cell):
		return "", fmt.Errorf("%q has a thousands separator or an exponent, and may have lost digits; format the column as text", cell)
	case addressRange.MatchString(cell):
		return "", fmt.Errorf("%q names several registers; give only the first, since the type says how many follow", cell)
	case !bareHex.MatchString(cell):
		return cell, nil
	case p.hex:
		return "0x" + cell, nil
	case strings.ContainsAny(strings.ToLower(cell), "abcdef"):
		return "", fmt.Errorf(`%q looks like hex; if all addresses are, call the column "Address (hex)"`, cell)
	}
	return cell, nil
}
