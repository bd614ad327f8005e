package format

import (
	"fmt"
	"slices"
)

const (
	reportTitle     = "Consumption report"
	titleFontSize   = 16
	sectionFontSize = 13
)

// summarySheet is the first page, for whoever receives the report. Its warnings come before any figure.
func summarySheet(d *Document, b *bill) sheet {
	tables := summaryTables{amounts: b.amounts, charges: b.charges, totals: b.totals}
	blank := []line{{}}
	lines := slices.Concat(
		[]line{titleLine(reportTitle, titleFontSize)},
		verdictLines(d, b),
		blank,
		factLines(d),
		tables.totalsTable(),
		tables.groupsTable(d.GroupBy, b.groups),
		tables.tariffsTable(),
		blank,
		tables.footnote(),
	)
	return pageSheet(summarySheetName, lines)
}

// factLines say what the report covers, and how it was made.
func factLines(d *Document) []line {
	lines := []line{
		factLine("Site", textCell(d.Site)),
		factLine("From", timeCell(d.From, minuteFormat)),
		factLine("Up to", timeCell(d.To, minuteFormat)),
		factLine("Time zone", textCell(describeZone(d))),
		factLine("Made", timeCell(d.Made, minuteFormat)),
	}
	if d.Selection != "" {
		lines = append(lines, factLine("Selection", paragraphCell(d.Selection)))
	}
	if len(d.Corrections) > 0 {
		lines = append(lines, factLine("Corrections", textCell(describeCorrections(d))))
	}
	return lines
}

func factLine(label string, value cell) line {
	name := textCell(label)
	name.bold = true
	return line{cells: []cell{name, value}, spans: true}
}

func describeCorrections(d *Document) string {
	undone := 0
	for _, c := range d.Corrections {
		if c.Undone != nil {
			undone++
		}
	}
	return fmt.Sprintf("%d applied and %d undone; see the sheet %s", len(d.Corrections)-undone, undone, notesSheetName)
}

// describeZone gives the offset too, since the machine's own zone has no name.
func describeZone(d *Document) string {
	const offsetLayout = "UTC-07:00"
	start := d.From
	if start.IsZero() {
		start = d.Made
	}
	offsets := start.Format(offsetLayout)
	atEnd := d.To.Format(offsetLayout)
	if !d.To.IsZero() && atEnd != offsets {
		offsets += " at the start, and " + atEnd + " at the end"
	}

	name := d.Made.Location().String()
	if name == "Local" {
		return offsets
	}
	return name + " (" + offsets + ")"
}
