package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func (o *queryOptions) writeWorkbook(ctx context.Context, readings *view.Readings, zone *time.Location) error {
	book, err := format.NewWideWorkbook(readings, zone)
	if err != nil {
		return err
	}
	// From here on there are temporary files, which a signal must not leave behind.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer book.Close()

	var counts view.ReadingCounts
	var partial error
	err = replaceFile(ctx, o.xlsx, func(w io.Writer) error {
		var err error
		counts, err = book.AddRows(ctx)
		if err != nil {
			return err
		}
		wholeFrom, err := o.review(readings, counts)
		if err != nil {
			return err
		}
		if !wholeFrom.IsZero() {
			partial = partialPeriodError(wholeFrom, zone)
			o.notes = append(o.notes, "Incomplete: "+partial.Error()+".")
		}
		if err := readings.Unreachable(); err != nil {
			o.notes = append(o.notes, "Incomplete: "+err.Error())
		}
		return book.Write(w, o.notes)
	})
	if err != nil {
		return fmt.Errorf("%s was not written: %w", o.xlsx, err)
	}
	fmt.Fprintf(o.stderr, "Wrote %s to %s.\n", text.Count(counts.Selected, "row"), o.xlsx)
	return partial
}
