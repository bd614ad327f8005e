package cli

import (
	"bufio"
	"encoding/csv"
	"io"
	"math"
	"strconv"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
)

// A run can have many millions of samples, so its rows are put together without package csv. They have only numbers.

// headerNeedsBOM reports whether Excel would garble the names in an export, which has no other text.
func headerNeedsBOM(run *store.Run) bool {
	names := run.Axis.Name + run.Axis.Unit
	for _, channel := range run.Channels {
		names += channel.Name
	}
	return format.NeedsBOM([]byte(names))
}

// writeSamplesCSV writes a row for each stored sample, and returns their number.
func writeSamplesCSV(out *bufio.Writer, samples *view.Samples, bar *text.Progress) (int64, error) {
	run := samples.Run
	header := []string{run.Axis.Name + "_" + run.Axis.Unit}
	for _, channel := range run.Channels {
		header = append(header, channel.Name)
	}
	header = append(header, "status", "sample")
	if err := writeCSVHeader(out, header); err != nil {
		return 0, err
	}

	var written int64
	stretch := samples.Stretch
	columns := make([][]float64, 1+len(run.Channels)) // The positions come before the channels.
	err := samples.EachBlock(func(block *sdk.Block) error {
		columns[0] = block.Positions(columns[0][:0])
		for channel := range run.Channels {
			columns[1+channel] = block.Values(channel, columns[1+channel][:0])
		}

		end := min(block.End(), stretch.End)
		for sample := max(block.First, stretch.First); sample < end; sample++ {
			row := out.AvailableBuffer()
			for _, column := range columns {
				row = appendCell(row, column[sample-block.First])
			}
			row = strconv.AppendUint(row, uint64(block.Status), 10)
			row = append(row, ',')
			if err := endRow(out, row, sample); err != nil {
				return err
			}
			written++
		}
		bar.Set(block.End()-stretch.First, samples.Len())
		return nil
	})
	return written, err
}

// writeEnvelopeCSV writes at most maxRows rows, each with the lowest and highest values of its stretch.
func writeEnvelopeCSV(out *bufio.Writer, samples *view.Samples, maxRows int) error {
	buckets, err := samples.Envelope(maxRows)
	if err != nil {
		return err
	}

	run := samples.Run
	header := []string{"start_" + run.Axis.Unit, "end_" + run.Axis.Unit}
	for _, channel := range run.Channels {
		header = append(header, channel.Name+"_min", channel.Name+"_max")
	}
	header = append(header, "samples")
	if err := writeCSVHeader(out, header); err != nil {
		return err
	}

	for _, bucket := range buckets {
		last := min(bucket.End, run.Extent) - 1
		row := out.AvailableBuffer()
		row = appendCell(row, run.Axis.Position(bucket.First))
		row = appendCell(row, run.Axis.Position(last))
		for channel := range run.Channels {
			row = appendCell(row, bucket.Min[channel])
			row = appendCell(row, bucket.Max[channel])
		}
		if err := endRow(out, row, bucket.Stored); err != nil {
			return err
		}
	}
	return nil
}

func writeCSVHeader(w io.Writer, names []string) error {
	cells := make([]string, len(names))
	for i, name := range names {
		cells[i] = csvrows.Text(name)
	}
	return csv.NewWriter(w).WriteAll([][]string{cells})
}

// appendCell appends a value and a comma. It leaves the cell of a value that is not a number empty.
func appendCell(row []byte, value float64) []byte {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		row = strconv.AppendFloat(row, value, 'f', -1, 64)
	}
	return append(row, ',')
}

// endRow appends a row's last cell, and writes the row.
func endRow(out *bufio.Writer, row []byte, last int64) error {
	row = strconv.AppendInt(row, last, 10)
	row = append(row, '\n')
	_, err := out.Write(row)
	return err
}
