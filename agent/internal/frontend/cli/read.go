package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type readOptions struct {
	*app
	request api.ReadRequest
	json    bool
}

func newReadCommand(a *app) *cobra.Command {
	o := &readOptions{app: a}
	cmd := &cobra.Command{
		Use:   "read",
		Short: "Poll once and print; stores nothing, and exits 1 unless all is Good",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	addSelectionFlags(cmd, &o.request.Selection)
	cmd.Flags().BoolVar(&o.request.Trace, "trace", false, "also print the frames, on standard error")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *readOptions) run() error {
	ctx, stop := signalContext()
	defer stop()
	caller, err := o.newCaller()
	if err != nil {
		return o.withAllMistakes(err)
	}

	result, err := service.Read.Call(ctx, caller, o.request, nil)
	if err != nil {
		return err
	}
	if !caller.RanOffline {
		fmt.Fprintln(o.stderr, "Read through the running agent, with the pipeline that it last loaded.")
	}
	if len(result.Readings) == 0 {
		patterns := slices.Concat(o.request.Inputs, o.request.Devices)
		return api.WrongCallf("no device matches %s", strings.Join(patterns, ", "))
	}

	fmt.Fprint(o.stderr, text.PrintableLines(result.Trace))
	if err := o.print(result); err != nil {
		return err
	}
	if slices.ContainsFunc(result.Points, func(p api.PointResult) bool { return p.Quality != sdk.Good }) {
		return errReported
	}
	return nil
}

// withAllMistakes returns the mistakes of the whole pipeline in place of those of its [agent] table.
func (o *readOptions) withAllMistakes(settingsErr error) error {
	loaded, err := o.loadPipeline()
	if err != nil {
		return err
	}
	loaded.Close()
	return settingsErr
}

func (o *readOptions) print(result api.ReadResult) error {
	if !o.json {
		return printPoints(o.stdout, result.Points)
	}
	for _, line := range result.Readings {
		if _, err := fmt.Fprintf(o.stdout, "%s\n", line); err != nil {
			return err
		}
	}
	return nil
}

func printPoints(w io.Writer, points []api.PointResult) error {
	t := text.NewTable(w, "INPUT", "DEVICE", "POINT", "VALUE", "QUALITY")
	for _, point := range points {
		value := valueText(point)
		quality := point.Quality.String()
		if point.Quality != sdk.Good {
			value = "-"
			quality = problemText(point)
		}
		t.Row(point.Input, point.Device.Device, cmp.Or(point.Point, "(all)"), value, quality)
	}
	return t.Flush()
}
