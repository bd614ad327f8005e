package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type checkReport struct {
	Valid      bool               `json:"valid"`
	Mistakes   config.Mistakes    `json:"mistakes,omitempty"`
	Warnings   []string           `json:"warnings,omitempty"`
	Inputs     []checkedInput     `json:"inputs,omitempty"`
	Streams    []checkedStream    `json:"streams,omitempty"`
	Processors []checkedProcessor `json:"processors,omitempty"`
	Alerts     []checkedAlert     `json:"alerts,omitempty"`
	Outputs    []checkedOutput    `json:"outputs,omitempty"`
}

type checkedInput struct {
	Name     string          `json:"name"`
	Type     string          `json:"type"`
	Interval string          `json:"interval"`
	Timeout  string          `json:"timeout"`
	Columns  []config.Column `json:"columns,omitempty"`
	Devices  []checkedDevice `json:"devices"`
	Disabled []string        `json:"disabled,omitempty"`
}

type checkedStream struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Plan       []string `json:"plan"`
	Processors []string `json:"processors"`
}

type checkedDevice struct {
	Name     string   `json:"name"`
	Link     string   `json:"link"`
	Requests []string `json:"requests"`
	Parent   string   `json:"parent,omitempty"`
	// Picked is empty if all points are stored.
	Picked []string       `json:"picked,omitempty"`
	Points []checkedPoint `json:"points,omitempty"`
}

type checkedProcessor struct {
	Type    string `json:"type"`
	Devices int    `json:"devices"`
	Points  int    `json:"points"`
}

type checkedAlert struct {
	Name    string `json:"name"`
	Rule    string `json:"rule"`
	Devices int    `json:"devices"`
}

type checkedOutput struct {
	Name  string     `json:"name"`
	Type  string     `json:"type"`
	Kinds []sdk.Kind `json:"kinds"`
	// EventTypes is empty for all.
	EventTypes []string `json:"event_types,omitempty"`
}

func (s *session) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate the pipeline and print the requests it would send; touches no device",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			e, err := s.load()
			if mistakes, ok := errors.AsType[config.Mistakes](err); ok && s.json {
				return errors.Join(err, s.printJSON(checkReport{Mistakes: mistakes}))
			} else if err != nil {
				return err
			}
			defer e.Close()
			if s.json {
				return s.printJSON(summarize(e.Pipeline))
			}
			var text strings.Builder
			writeCheck(&text, summarize(e.Pipeline))
			_, err = fmt.Fprint(s.stdout, printableLines(text.String()))
			return err
		},
	}
}

func summarize(e *pipeline.Pipeline) checkReport {
	report := checkReport{Valid: true, Warnings: e.Warnings}
	devices := e.Devices
	for _, in := range e.Config.Inputs {
		input := checkedInput{
			Name:     in.Name,
			Type:     in.Type,
			Interval: in.Interval.String(),
			Timeout:  in.Timeout.String(),
			Columns:  in.Columns,
		}
		input.Devices = []checkedDevice{}
		input.Disabled = disabledNames(in)
		for _, d := range devices[:len(in.Devices)] {
			input.Devices = append(input.Devices, checkDevice(e, d))
		}
		report.Inputs = append(report.Inputs, input)
		devices = devices[len(in.Devices):]
	}
	for _, in := range e.Streams {
		checked := checkedStream{in.Name, in.Type, in.Plan, []string{}}
		for _, a := range in.Analyzers {
			checked.Processors = append(checked.Processors, a.Name)
		}
		report.Streams = append(report.Streams, checked)
	}
	for _, step := range e.Steps {
		p := checkedProcessor{Type: step.Name}
		for _, d := range e.Devices {
			if n := len(step.Selects(d.Source)); n > 0 {
				p.Devices = p.Devices + 1
				p.Points = p.Points + n
			}
		}
		report.Processors = append(report.Processors, p)
	}
	for _, r := range e.Config.Alerting.Rules {
		a := checkedAlert{Name: r.Name, Rule: r.Kind}
		for _, d := range e.Devices {
			if len(r.Selects(d.Source)) > 0 {
				a.Devices++
			}
		}
		report.Alerts = append(report.Alerts, a)
	}
	for _, o := range e.Config.Outputs {
		report.Outputs = append(report.Outputs, checkedOutput{o.Name, o.Type, o.Kinds, o.EventTypes.Patterns()})
	}
	return report
}

func writeCheck(out io.Writer, report checkReport) {
	for _, in := range report.Inputs {
		links := map[string]bool{}
		for _, d := range in.Devices {
			links[d.Link] = true
		}
		fmt.Fprintf(out, "input %s (%s): %s on %s, every %s, timeout %s\n",
			in.Name, in.Type, count(len(in.Devices), "device"), count(len(links), "link"), in.Interval, in.Timeout)
		for _, c := range in.Columns {
			fmt.Fprintf(out, "  column %q is %s\n", c.Header, c.Became)
		}
		writeRequests(out, in.Devices)
		for _, line := range parentLines(in.Devices) {
			fmt.Fprintf(out, "  %s\n", line)
		}
		if len(in.Disabled) > 0 {
			fmt.Fprintf(out, "  disabled: %s\n", firstNames(in.Disabled, 20))
		}
	}
	for _, in := range report.Streams {
		fmt.Fprintf(out, "input %s (%s): a stream, analyzed by %s\n  %s\n", in.Name, in.Type, cmp.Or(strings.Join(in.Processors, ", "), "nothing"), strings.Join(in.Plan, "\n  "))
	}
	for _, p := range report.Processors {
		fmt.Fprintf(out, "processor %s: checks %s of %s\n", p.Type, count(p.Points, "point"), count(p.Devices, "device"))
	}
	for _, a := range report.Alerts {
		fmt.Fprintf(out, "alert %s (%s): watches %s\n", a.Name, a.Rule, count(a.Devices, "device"))
	}
	for _, o := range report.Outputs {
		takes := strings.Join(strings.Fields(strings.Trim(fmt.Sprint(o.Kinds), "[]")), ", ")
		if len(o.EventTypes) > 0 {
			takes += "; of events only " + strings.Join(o.EventTypes, ", ")
		}
		fmt.Fprintf(out, "output %s (%s): takes %s\n", o.Name, o.Type, takes)
	}
	if len(report.Outputs) == 0 {
		fmt.Fprintln(out, "no output: readings stay in the store, for `rollcall query`")
	}
	for _, w := range report.Warnings {
		fmt.Fprintln(out, "warning:", w)
	}
	fmt.Fprintln(out, "The pipeline is valid.")
}

// writeRequests writes each set of requests and scales once, with the devices that get it.
func writeRequests(out io.Writer, devices []checkedDevice) {
	var plans []string
	users := map[string][]string{}
	for _, d := range devices {
		plan := strings.Join(slices.Concat([]string{""}, d.Requests, d.details()), "\n    ")
		if users[plan] == nil {
			plans = append(plans, plan)
		}
		users[plan] = append(users[plan], fmt.Sprintf("%s (%s)", d.Name, d.Link))
	}
	for _, plan := range plans {
		fmt.Fprintf(out, "  %s:%s\n", firstNames(users[plan], 3), plan)
	}
}
