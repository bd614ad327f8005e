package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// This file has the flags that several commands take.

func addJSONFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "json", false, "print JSON")
}

func addPeriodFlags(cmd *cobra.Command, period *view.Period) {
	cmd.Flags().StringVar(&period.From, "from", "", "the first `TIME`: RFC 3339, a date, a date and time, or -24h")
	cmd.Flags().StringVar(&period.To, "to", "", "the `TIME` before which to stop")
}

func addSelectionFlags(cmd *cobra.Command, selection *api.Selection) {
	flags := cmd.Flags()
	flags.StringArrayVar(&selection.Inputs, "input", nil, "only inputs with this `NAME` or glob; can be repeated")
	flags.StringArrayVar(&selection.Devices, "device", nil, "only devices with this `NAME` or glob; can be repeated")
}

// addQueryFlags adds the flags of a command that looks back at points.
func addQueryFlags(cmd *cobra.Command, query *view.Query) {
	addPeriodFlags(cmd, &query.Period)
	addSelectionFlags(cmd, &query.Selection)
	cmd.Flags().StringArrayVar(&query.Points, "point", nil, "only points with this `NAME` or glob; can be repeated")
}

// addRevisingFlags adds the flags of a command that stores values for past slots.
func addRevisingFlags(cmd *cobra.Command, revising *api.Revising) {
	cmd.Flags().BoolVar(&revising.DryRun, "dry-run", false, "say what would change, and store nothing")
	cmd.Flags().StringVar((*string)(&revising.Policy), "on-conflict", "",
		"the `POLICY` in place of the pipeline's: best_quality, keep_first or keep_last")
}

func addStreamFlag(cmd *cobra.Command, input *string) {
	cmd.Flags().StringVar(input, "input", "", "the stream's `NAME`, if there are several")
}

func addRunFlags(cmd *cobra.Command, query *view.RunQuery) {
	addStreamFlag(cmd, &query.Input)
	cmd.Flags().StringVar(&query.ID, "run", "", "the run's `ID`, or the start of it; by default the latest")
}

// namesPipeline reports whether the user gave --config.
func namesPipeline(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("config")
}

// optionalNumber returns the value of a flag of type float64, or nil if it was not given.
func optionalNumber(cmd *cobra.Command, name string) (*float64, error) {
	if !cmd.Flags().Changed(name) {
		return nil, nil
	}
	value, err := cmd.Flags().GetFloat64(name)
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return &value, api.WrongCallf("--%s must be a number", name)
	}
	return &value, err
}
