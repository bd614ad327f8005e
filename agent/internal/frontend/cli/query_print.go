package cli

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
)

// recordPrinter prints records one at a time, in one format.
type recordPrinter interface {
	print(sdk.Record) error
	flush() error
}

// jsonPrinter prints a line for each record.
type jsonPrinter struct {
	out *bufio.Writer
}

func (p jsonPrinter) print(record sdk.Record) error {
	line := record.AppendJSON(p.out.AvailableBuffer())
	_, err := p.out.Write(append(line, '\n'))
	return err
}

func (p jsonPrinter) flush() error { return p.out.Flush() }

// csvPrinter prints a row for each point.
type csvPrinter struct {
	out *csv.Writer
}

func newCSVPrinter(w io.Writer) csvPrinter {
	out := csv.NewWriter(w)
	_ = out.Write(csvrows.Header()) // The writer keeps its error for flush.
	return csvPrinter{out: out}
}

func (p csvPrinter) print(record sdk.Record) error {
	for _, row := range csvrows.Rows(record) {
		if err := p.out.Write(row); err != nil {
			return err
		}
	}
	return nil
}

func (p csvPrinter) flush() error {
	p.out.Flush()
	return p.out.Error()
}

// tablePrinter prints a row for each reading or outage.
type tablePrinter struct {
	table *text.Table
	zone  *time.Location
}

func newTablePrinter(w io.Writer, zone *time.Location) tablePrinter {
	return tablePrinter{table: text.NewTable(w, "SLOT", "INPUT", "DEVICE", "QUALITY", "VALUES"), zone: zone}
}

func (p tablePrinter) print(record sdk.Record) error {
	switch r := record.(type) {
	case *sdk.Reading:
		p.table.Row(text.Time(r.Slot, p.zone), r.Source.Input, r.Source.Device, r.Quality(), describeReading(r))
	case *sdk.Outage:
		details := "until " + text.Time(r.To, p.zone) + ": " + r.Reason
		p.table.Row(text.Time(r.From, p.zone), r.Source.Input, r.Source.Device, r.Quality, details)
	}
	return nil
}

func (p tablePrinter) flush() error { return p.table.Flush() }

// describeReading puts a reading's points on one line.
func describeReading(reading *sdk.Reading) string {
	var parts []string
	for _, point := range api.Points(reading) {
		switch {
		case point.Point == "": // The whole poll has failed.
			return point.Reason
		case point.Quality == sdk.Good:
			parts = append(parts, point.Point+" "+valueText(point))
		default:
			parts = append(parts, point.Point+" "+problemText(point))
		}
	}
	return strings.Join(parts, ", ")
}

func valueText(point api.PointResult) string {
	return strings.TrimSpace(point.Value + " " + point.Unit)
}

// problemText puts a suspect value inside the explanation, so that nobody mistakes it for a valid value.
func problemText(point api.PointResult) string {
	if point.Value != "" {
		return fmt.Sprintf("%v (%s: %s)", point.Quality, valueText(point), point.Reason)
	}
	return fmt.Sprintf("%v (%s)", point.Quality, point.Reason)
}
