package cli

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
)

type queryFlags struct {
	period
	api.Selection
	csv, outages bool
	bom          bomFlag
}

func (s *session) queryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query",
		Short: "Print stored readings, at their latest revision",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return s.query(f) },
	}
	f.flags(cmd)
	selectionFlags(cmd, &f.Selection)
	cmd.Flags().BoolVar(&f.csv, "csv", false, "print CSV, with a row for each point")
	f.bom.add(cmd, "if it goes straight into a file")
	cmd.Flags().BoolVar(&f.outages, "outages", false, "also print the records that fill no single slot: outages, and readings taken with a suspect clock")
	return cmd
}

func (s *session) query(f queryFlags) error {
	if f.csv && s.json {
		return wrong("choose one of --csv and --json")
	}
	agent, err := s.agent()
	if err != nil {
		return err
	}
	var q store.Query
	q.From, q.To, err = f.Resolve(time.Now(), agent.Timezone)
	if err != nil {
		return err
	}
	reader, err := store.OpenReader(agent.DataDir)
	if err != nil {
		return err
	}
	defer reader.Close()
	selection, err := s.selectStored(reader, f.Selection, nil)
	if err != nil {
		return err
	}
	q.Source = selection.Source

	out := bufio.NewWriter(s.stdout)
	var p printer
	switch {
	case s.json:
		p = jsonPrinter(out)
	case f.csv:
		f.bom.write(out, isEmptyFile(s.stdout)) // records are printed as they are read, so their text is not known yet
		p = csvPrinter(out)
	default:
		p = tablePrinter(out, agent.Timezone)
	}
	shown := 0
	hidden := 0
	err = reader.Readings.Query(q, func(record sdk.Record) error {
		if !selection.Has(record) {
			return nil
		}
		if r, ok := record.(*sdk.Reading); !f.outages && (!ok || r.Flags&sdk.ClockSuspect != 0) {
			hidden++
			return nil
		}
		shown++
		return p.print(record)
	})
	if err = errors.Join(err, p.end(), out.Flush()); err != nil {
		return err
	}
	if f.From != "" { // asked last, since records can be removed during a query
		wholeFrom, err := reader.Readings.WholeFrom(q)
		if err != nil {
			return err
		}
		if !wholeFrom.IsZero() {
			return removedError(wholeFrom, agent.Timezone)
		}
	}
	if hidden > 0 && !s.json && !f.csv {
		fmt.Fprintf(s.stderr, "--outages shows %s in this period.\n", count(hidden, "more record"))
	} else if shown == 0 {
		fmt.Fprintln(s.stderr, "No stored reading matches.")
	}
	return nil
}

type printer struct {
	print func(sdk.Record) error
	end   func() error
}

func jsonPrinter(out *bufio.Writer) printer {
	return printer{func(r sdk.Record) error {
		_, err := out.Write(append(r.AppendJSON(out.AvailableBuffer()), '\n'))
		return err
	}, out.Flush}
}

func csvPrinter(out io.Writer) printer {
	w := csv.NewWriter(out)
	_ = w.Write(csvrows.Header()) // buffered; a failure shows in Error
	return printer{func(r sdk.Record) error {
		for _, row := range csvrows.Rows(r) {
			if err := w.Write(row); err != nil {
				return err
			}
		}
		return nil
	}, func() error {
		w.Flush()
		return w.Error()
	}}
}

func tablePrinter(out io.Writer, zone *time.Location) printer {
	t := newTable(out, "SLOT", "INPUT", "DEVICE", "QUALITY", "VALUES")
	return printer{func(record sdk.Record) error {
		switch r := record.(type) {
		case *sdk.Reading:
			t.row(local(r.Slot, zone), r.Source.Input, r.Source.Device, r.Quality(), describe(r))
		case *sdk.Outage:
			t.row(local(r.From, zone), r.Source.Input, r.Source.Device, r.Quality, "until "+local(r.To, zone)+": "+r.Reason)
		}
		return nil
	}, t.end}
}

// describe puts a reading on one line.
func describe(r *sdk.Reading) string {
	var parts []string
	for _, p := range api.Points(r) {
		switch {
		case p.Point == "":
			return p.Reason
		case p.Quality == sdk.Good:
			parts = append(parts, p.Point+" "+measure(p))
		default:
			parts = append(parts, p.Point+" "+problem(p))
		}
	}
	return strings.Join(parts, ", ")
}
