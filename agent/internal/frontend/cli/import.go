package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	tables "github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

func (s *session) importCommand() *cobra.Command {
	var q tableimport.Request
	cmd := &cobra.Command{
		Use:   "import FILE --input NAME",
		Short: "Load readings from a table with the columns time, device and one for each point",
		Long:  "Load readings from a table with the columns time, device and one for each point.\nA bad file changes nothing and exits 2. Exits 1 if some rows or values were refused.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err == nil {
				defer file.Close()
				q.Data, err = io.ReadAll(io.LimitReader(file, tables.MaxBytes+1))
			}
			q.Name = args[0]
			if err != nil {
				return wrong("%w", err)
			} else if len(q.Data) > tables.MaxBytes {
				return wrong("%s is larger than the limit of %s; import it in parts", q.Name, humanize.IBytes(tables.MaxBytes))
			}
			result, err := s.importTable(q)
			if err == nil {
				err = s.printImport(q.Name, result)
			}
			if err == nil && len(result.RefusedRows)+len(result.Refused) > 0 {
				return errNotFine
			}
			return err
		},
	}
	flags := cmd.Flags()
	o := &q.Options
	flags.StringVar(&q.Input, "input", "", "the input's `NAME`, if there are several")
	flags.StringVar(&o.Device, "device", "", "the device's `NAME`, for a table with no device column")
	flags.StringVar(&q.Timezone, "timezone", "", "the `ZONE` or offset of times that name none; by default the pipeline's")
	flags.StringVar(&o.DateOrder, "date-order", "", "dmy, mdy or ymd, where the dates leave it open")
	flags.StringVar(&o.TimeFormat, "time-format", "", "for times that are plain numbers: unix, unix_ms or excel")
	flags.DurationVar(&o.Tolerance, "tolerance", 0, "how far a row may lie from its slot; by default half the interval")
	flags.BoolVar(&o.ApplyRatio, "apply-ratio", false, "the values are as the meters show them; multiply them by the transformer ratios")
	flags.StringVar(&o.Encoding, "encoding", "", "such as gbk or windows-1252, if the file is not UTF-8")
	flags.StringArrayVar(&o.Ignore, "ignore", nil, "a `COLUMN` to leave out; can be repeated")
	revisingFlags(cmd, &q.Revising)
	return cmd
}

func (s *session) importTable(request tableimport.Request) (tableimport.Result, error) {
	var result tableimport.Result
	err := s.withProgress("importing", func(ctx context.Context, command *service.Command, progress api.Progress) error {
		return command.Use(ctx, service.NeedsStore, func(caller service.Caller) error {
			var err error
			result, err = service.Import(ctx, caller, request, progress)
			return err
		})
	})
	return result, err
}

func (s *session) printImport(name string, result tableimport.Result) error {
	const shown = 20
	if s.json {
		return s.printJSON(result)
	}
	fmt.Fprintf(s.stdout, "%s: %s\n", count(result.Rows, "row"), describeTally(result.Tally))
	if len(result.RefusedRows) > 0 {
		fmt.Fprintf(s.stdout, "%s refused:\n", count(len(result.RefusedRows), "row"))
	}
	for i, note := range result.RefusedRows {
		if i == shown {
			fmt.Fprintln(s.stdout, "  and more, which --json lists")
			break
		}
		fmt.Fprintf(s.stdout, "  %s:%d: %s\n", name, note.Line, printable(note.Message))
	}
	if result.Markers > 0 {
		fmt.Fprintf(s.stdout, "%s left out:\n", count(result.Markers, "no-value marker"))
	}
	for _, note := range result.FirstMarkers {
		fmt.Fprintf(s.stdout, "  %s:%d: %s\n", name, note.Line, printable(note.Message))
	}
	if result.Markers > len(result.FirstMarkers) {
		fmt.Fprintln(s.stdout, "  and more")
	}
	for _, notice := range result.Notices {
		fmt.Fprintln(s.stdout, printable(notice))
	}
	s.noteDryRun(result.DryRun)
	return nil
}
