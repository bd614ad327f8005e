package format

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/internal/escape"
)

// The number formats.
const (
	textFormat    = "@"
	minuteFormat  = "yyyy-mm-dd hh:mm"
	secondFormat  = "yyyy-mm-dd hh:mm:ss"
	moneyFormat   = "#,##0.00"
	priceFormat   = "0.00######"
	percentFormat = "0.00%"
	// boolFormat keeps LibreOffice from showing a boolean as 0 or 1.
	boolFormat = `"TRUE";"TRUE";"FALSE"`
	// preciseFormat is for a figure such as the energy for each piece, which three decimals could show as 0.
	preciseFormat = "#,##0.000###"
)

// tone is a cell's colour. A word nearby always gives the same information, since a printout may have no colours. The
// tones good, warning and bad are in rising order of severity, so max picks the worse.
type tone int

const (
	plain tone = iota
	heading
	good
	warning
	bad
)

var toneColors = map[tone]struct{ fill, font string }{
	heading: {"1F3864", "FFFFFF"},
	good:    {"E2EFDA", "215E1F"},
	warning: {"FFF2CC", "7F5F00"},
	bad:     {"FADBD8", "9C0006"},
}

// cellStyle is how a cell looks. It is comparable, so that equal styles are stored once.
type cellStyle struct {
	format   string
	tone     tone
	align    string
	fontSize float64
	bold     bool
	wrap     bool
	ruled    bool // it has a line above it
}

func (s cellStyle) toExcelize() *excelize.Style {
	const (
		defaultFontSize   = 11
		builtInTextFormat = 49
		solidFill         = 1
		thinLine          = 1
	)
	colors := toneColors[s.tone]
	size := cmp.Or(s.fontSize, defaultFontSize)
	style := &excelize.Style{
		Font:      &excelize.Font{Family: "Calibri", Size: size, Bold: s.bold, Color: colors.font},
		Alignment: &excelize.Alignment{Horizontal: s.align, Vertical: "top", WrapText: s.wrap},
	}

	switch {
	case s.format == textFormat:
		style.NumFmt = builtInTextFormat
	case s.format != "":
		style.CustomNumFmt = &s.format
	}
	if s.align == "left" {
		style.Alignment.Indent = 1 // This separates a text from the number before it.
	}
	if colors.fill != "" {
		style.Fill = excelize.Fill{Type: "pattern", Pattern: solidFill, Color: []string{colors.fill}}
	}
	if s.ruled {
		style.Border = []excelize.Border{{Type: "top", Style: thinLine, Color: "7F7F7F"}}
	}
	return style
}

// cell holds a string, a float64, a bool, a time.Time or nil.
type cell struct {
	value any
	cellStyle
}

// maxTextCell is the most characters that Excel shows in the format for text. Older versions show more as ####.
const maxTextCell = 255

// textCell has the type and the format of text, so that it is no formula, even after it is edited.
func textCell(text string) cell {
	c := cell{cellStyle: cellStyle{format: textFormat, align: "left"}}
	if text != "" {
		c.value = escape.Lines(text)
	}
	return c
}

// paragraphCell is for text that may take several lines.
func paragraphCell(text string) cell {
	c := textCell(text)
	c.wrap = true
	if len(text) > maxTextCell {
		c.format = "" // it still has the type of text
	}
	return c
}

// timeCell shows a time as the clocks of its own zone did, since a spreadsheet's times have no zone.
func timeCell(t time.Time, format string) cell {
	return cell{value: optionalTime(t), cellStyle: cellStyle{format: format, align: "left"}}
}

func numberCell(n *decimal.Decimal, format string) cell {
	if n == nil {
		return cell{}
	}
	return cell{value: n.InexactFloat64(), cellStyle: cellStyle{format: format}}
}

// unknownCell is for an unknown figure, where an empty cell would be mistaken for 0.
func unknownCell() cell {
	return cell{value: "unknown", cellStyle: cellStyle{format: textFormat, align: "right", tone: bad}}
}

func completenessCell(r *report.Row) cell {
	share, known := Completeness(r)
	if !known {
		return cell{}
	}
	return cell{value: share, cellStyle: cellStyle{format: percentFormat}}
}

// Completeness returns a row's completeness as a share from 0 to 1. It is rounded down to a hundredth of a percent, so
// that 100 % means that nothing is missing. It is not known for a row that expects nothing, nor for a sum that would
// look complete only because one of its meters has no slots at all.
func Completeness(r *report.Row) (share float64, known bool) {
	if r.GoodUnknown || len(r.Missing) > 0 && r.Completeness == 1 {
		return 0, false
	}
	// The tolerance keeps a float's error from rounding an exact share down.
	const steps, tolerance = 1e4, 1e-9
	share = math.Floor(r.Completeness*steps+tolerance) / steps
	return share, r.Expected > 0 || r.Completeness > 0
}

// maxDecimals is how many decimals a column of amounts shows at most.
const maxDecimals = 3

// amounts makes the cells of consumption and readings, all with the same decimals so that they line up.
type amounts struct{ decimals int32 }

// amountsFor returns as many decimals as the consumption of these rows needs.
func amountsFor(lists ...[]report.Row) amounts {
	var a amounts
	for _, rows := range lists {
		for i := range rows {
			row := &rows[i]
			for _, n := range []*decimal.Decimal{row.Consumption, row.Opening, row.Closing, row.PeakDemand} {
				for a.decimals < maxDecimals && !a.fits(n) {
					a.decimals++
				}
			}
		}
	}
	return a
}

// fits reports whether the decimals are enough to show a number exactly.
func (a amounts) fits(n *decimal.Decimal) bool {
	return n == nil || n.Equal(n.Round(a.decimals))
}

func (a amounts) cell(n *decimal.Decimal) cell {
	if !a.fits(n) {
		return numberCell(n, preciseFormat)
	}
	format := "#,##0"
	if a.decimals > 0 {
		format += "." + strings.Repeat("0", int(a.decimals))
	}
	return numberCell(n, format)
}

// consumption returns the cell of a row's consumption, which is coloured unless the figure is complete and exact.
func (a amounts) consumption(r *report.Row) cell {
	if r.Consumption == nil {
		return unknownCell()
	}
	c := a.cell(r.Consumption)
	_, c.tone = status(r)
	return c
}
