package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
)

const mostPoints = 1_000_000

func (s *session) exportCommand() *cobra.Command {
	var input, id, path string
	var points int
	var bom bomFlag
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a stretch of a run as CSV",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			from, badFrom := number(cmd, "from-mm")
			to, badTo := number(cmd, "to-mm")
			if err := errors.Join(badFrom, badTo); err != nil {
				return err
			}
			if points < 0 || points > mostPoints {
				return wrong("--points must be from 1 to %d", mostPoints)
			}
			return s.withRun(input, id, func(reader *store.Reader, run *store.Run) (err error) {
				saved := *run
				run.Extent, err = reader.Blocks.Extent(run)
				if err != nil {
					return err
				}
				want := stream.SamplesBetween(run.Axis, *cmp.Or(from, new(math.Inf(-1))), *cmp.Or(to, new(math.Inf(1))))
				want = (store.Stretch{First: max(want.First, 0), End: min(want.End, run.Extent)})
				if want.First >= want.End {
					return wrong("no sample lies there; run %s covers %s", run.ID, stretchOf(run))
				}
				err = s.toFile(path, func(out *bufio.Writer) error {
					bom.write(out, headerNeedsBOM(run))
					if points > 0 {
						return exportEnvelope(out, reader, run, want, points)
					}
					return s.exportSamples(out, reader, run, want)
				})
				if err != nil {
					return err
				}
				return checkSamplesKept(reader, &saved, want)
			})
		},
	}
	runFlags(cmd, &input, &id)
	cmd.Flags().Float64("from-mm", 0, "leave out lesser distances")
	cmd.Flags().Float64("to-mm", 0, "leave out greater distances")
	cmd.Flags().IntVar(&points, "points", 0, "for drawing: at most `N` rows, each with the lowest and highest values of its stretch")
	cmd.Flags().StringVarP(&path, "output", "o", "", "write to this `FILE`, not to standard output")
	bom.add(cmd, "if it has text that is not ASCII")
	return cmd
}

// toFile writes to a file or, with no path, to standard output.
func (s *session) toFile(path string, write func(*bufio.Writer) error) (err error) {
	to := s.stdout
	if path != "" {
		file, failure := os.Create(path)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		to = file
	}
	out := bufio.NewWriterSize(to, 1<<16)
	return cmp.Or(write(out), out.Flush())
}

// headerNeedsBOM reports whether Excel would garble the names in an export, which has no other text.
func headerNeedsBOM(run *store.Run) bool {
	names := run.Axis.Name + run.Axis.Unit
	for _, c := range run.Channels {
		names += c.Name
	}
	return format.NeedsBOM([]byte(names))
}

func writeHeader(out *bufio.Writer, names []string) error {
	for i, name := range names {
		names[i] = csvrows.Text(name)
	}
	return csv.NewWriter(out).WriteAll([][]string{names})
}

// appendCell leaves the cell of a value that is not a number empty.
func appendCell(row []byte, v float64) []byte {
	if !math.IsNaN(v) && !math.IsInf(v, 0) {
		row = strconv.AppendFloat(row, v, 'f', -1, 64)
	}
	return append(row, ',')
}

func (s *session) exportSamples(out *bufio.Writer, reader *store.Reader, run *store.Run, want store.Stretch) error {
	header := []string{run.Axis.Name + "_" + run.Axis.Unit}
	for _, c := range run.Channels {
		header = append(header, c.Name)
	}
	if err := writeHeader(out, append(header, "status", "sample")); err != nil {
		return err
	}
	bar := s.progress("exporting")
	written := int64(0)
	columns := make([][]float64, 1+len(run.Channels))
	err := reader.Blocks.Samples(run, want, func(b *sdk.Block) error {
		columns[0] = b.Positions(columns[0][:0])
		for c := range run.Channels {
			columns[1+c] = b.Values(c, columns[1+c][:0])
		}
		for sample := max(b.First, want.First); sample < min(b.End(), want.End); sample++ {
			row := out.AvailableBuffer()
			for _, column := range columns {
				row = appendCell(row, column[sample-b.First])
			}
			row = strconv.AppendInt(append(strconv.AppendUint(row, uint64(b.Status), 10), ','), sample, 10)
			if _, err := out.Write(append(row, '\n')); err != nil {
				return err
			}
			written++
		}
		bar.set(b.End()-want.First, want.End-want.First)
		return nil
	})
	bar.end()
	if err != nil {
		return err
	}
	fmt.Fprintf(s.stderr, "Exported %s samples of run %s.\n", humanize.Comma(written), run.ID)
	if missing := want.End - want.First - written; missing > 0 {
		fmt.Fprintf(s.stderr, "%s samples of that stretch are not in the store and have no row; see `rollcall stream show`.\n", humanize.Comma(missing))
	}
	return nil
}

func exportEnvelope(out *bufio.Writer, reader *store.Reader, run *store.Run, want store.Stretch, points int) error {
	header := []string{"start_" + run.Axis.Unit, "end_" + run.Axis.Unit}
	for _, c := range run.Channels {
		header = append(header, c.Name+"_min", c.Name+"_max")
	}
	buckets, err := reader.Blocks.Envelope(run, want, points)
	if err == nil {
		err = writeHeader(out, append(header, "samples"))
	}
	for i := 0; i < len(buckets) && err == nil; i++ {
		b := buckets[i]
		row := appendCell(appendCell(out.AvailableBuffer(), run.Axis.Position(b.First)), run.Axis.Position(min(b.End, run.Extent)-1))
		for c := range run.Channels {
			row = appendCell(appendCell(row, b.Min[c]), b.Max[c])
		}
		_, err = out.Write(append(strconv.AppendInt(row, b.Stored, 10), '\n'))
	}
	return err
}
