package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/internal/conform"
)

func (s *session) conformCommand() *cobra.Command {
	var p conform.Plugin
	var lines []string
	var stored string
	cmd := &cobra.Command{
		Use:   "conform PROGRAM",
		Short: "Check that a plugin keeps the protocol: deadlines, cancelling, restart, replay and bad settings",
		Long: "Check that a plugin keeps the protocol: deadlines, cancelling, restart, replay and bad settings.\n" +
			"An input is really polled and an output really writes, so give it a device or a database that is for tests.",
		Example: `  rollcall conform ./rollcall-input-scale --set 'address = "127.0.0.1:4001"' --peer 127.0.0.1:4001`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p.Program = args[0]
			p.Settings = strings.Join(lines, "\n")
			if stored != "" {
				p.Stored = func() (string, error) { return shell(stored) }
			}
			return s.conform(p)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&lines, "set", nil, "a setting under which it works, as `TOML`; for an input, of one device")
	flags.StringArrayVar(&p.Invalid, "invalid", nil, "a setting that it must refuse, as `TOML`")
	flags.StringVar(&p.Peer, "peer", "", "the `HOST:PORT` of its device or server as spelled in the settings, so that the checks can take that away")
	flags.StringVar(&p.Silent, "silent", "", "for an input with no such peer, the settings of a device that never answers, as `TOML`")
	flags.StringVar(&stored, "stored", "", "for an output, a shell `COMMAND` that lists all that it has stored")
	flags.StringSliceVar(&p.Channels, "channels", nil, "for a processor of streams, the `NAMES` of a run's channels (default lf,lma)")
	flags.DurationVar(&p.Patience, "patience", 0, "how long to wait for what should come at once (default 15s)")
	return cmd
}

func shell(line string) (string, error) {
	cmd := exec.Command("sh", "-c", line)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("powershell", "-NoProfile", "-Command", line)
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %s", exit.ProcessState, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

type checkResult struct {
	Check  string `json:"check"`
	Rule   string `json:"rule"`
	Result string `json:"result"`
	Reason string `json:"reason,omitempty"`
}

func (s *session) conform(p conform.Plugin) error {
	ctx, stop := untilSignal()
	defer stop()
	suite, err := conform.New(ctx, p)
	if _, unusable := errors.AsType[conform.Unusable](err); unusable {
		return wrong("%w", err)
	} else if err != nil {
		return err
	}
	defer suite.Close()
	var results []checkResult
	counts := map[string]int{}
	for _, check := range suite.Checks {
		r := checkResult{Check: check.Name, Rule: check.Rule, Result: "passed"}
		if err := suite.Run(ctx, check); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if _, skipped := errors.AsType[conform.Skipped](err); skipped {
			r.Result = "skipped"
			r.Reason = err.Error()
		} else if err != nil {
			r.Result = "failed"
			r.Reason = err.Error()
		}
		results = append(results, r)
		counts[r.Result]++
		if !s.json {
			fmt.Fprintf(s.stdout, "%-8s %-13s %s\n", r.Result, r.Check, r.Rule)
			for line := range strings.Lines(r.Reason) {
				fmt.Fprintf(s.stdout, "%24s %s\n", "", printable(strings.TrimSpace(line)))
			}
		}
	}
	if d := suite.Description; s.json {
		err = s.printJSON(map[string]any{"kind": d.Kind, "name": d.Name, "checks": results})
	} else {
		_, err = fmt.Fprintf(s.stdout, "\nThe %s %q: %d passed, %d failed, %d skipped.\n", printable(d.Kind), d.Name, counts["passed"], counts["failed"], counts["skipped"])
	}
	if err == nil && counts["failed"] > 0 {
		return errNotFine
	}
	return err
}
