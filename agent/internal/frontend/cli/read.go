package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (s *session) readCommand() *cobra.Command {
	var q api.ReadRequest
	cmd := &cobra.Command{
		Use:   "read",
		Short: "Poll once and print; stores nothing, and exits 1 unless all is Good",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			ctx, stop := untilSignal()
			defer stop()
			result, err := s.read(ctx, q)
			if err != nil {
				return err
			}
			if len(result.Readings) == 0 {
				return wrong("no device matches %s", strings.Join(slices.Concat(q.Inputs, q.Devices), ", "))
			}
			fmt.Fprint(s.stderr, printableLines(result.Trace))
			if err := s.printRead(result); err != nil {
				return err
			}
			if slices.ContainsFunc(result.Points, func(p api.PointResult) bool { return p.Quality != sdk.Good }) {
				return errNotFine
			}
			return nil
		},
	}
	selectionFlags(cmd, &q.Selection)
	cmd.Flags().BoolVar(&q.Trace, "trace", false, "also print the frames, on standard error")
	return cmd
}

func selectionFlags(cmd *cobra.Command, q *api.Selection) {
	cmd.Flags().StringArrayVar(&q.Inputs, "input", nil, "only inputs with this `NAME` or glob; can be repeated")
	cmd.Flags().StringArrayVar(&q.Devices, "device", nil, "only devices with this `NAME` or glob; can be repeated")
}

func (s *session) read(ctx context.Context, q api.ReadRequest) (api.ReadResult, error) {
	caller, err := s.newCaller()
	if err != nil {
		return api.ReadResult{}, s.withAllMistakes(err)
	}
	result, err := service.Read.Call(ctx, caller, q, nil)
	if err == nil && !caller.StoodIn {
		fmt.Fprintln(s.stderr, "Read through the running agent, with the pipeline that it last loaded.")
	}
	return result, err
}

// withAllMistakes returns the mistakes of the whole pipeline in place of those of its [agent] table.
func (s *session) withAllMistakes(agentErr error) error {
	e, err := s.load()
	if err != nil {
		return err
	}
	e.Close()
	return agentErr
}

func (s *session) printRead(result api.ReadResult) error {
	if s.json {
		for _, line := range result.Readings {
			if _, err := fmt.Fprintf(s.stdout, "%s\n", line); err != nil {
				return err
			}
		}
		return nil
	}
	t := newTable(s.stdout, "INPUT", "DEVICE", "POINT", "VALUE", "QUALITY")
	for _, p := range result.Points {
		value := measure(p)
		verdict := p.Quality.String()
		if p.Quality != sdk.Good {
			value = "-"
			verdict = problem(p)
		}
		t.row(p.Input, p.Device.Device, cmp.Or(p.Point, "(all)"), value, verdict)
	}
	return t.end()
}

func measure(p api.PointResult) string { return strings.TrimSpace(p.Value + " " + p.Unit) }

// problem keeps a suspect value inside the explanation, where nobody takes it for data.
func problem(p api.PointResult) string {
	if p.Value != "" {
		return fmt.Sprintf("%v (%s: %s)", p.Quality, measure(p), p.Reason)
	}
	return fmt.Sprintf("%v (%s)", p.Quality, p.Reason)
}
