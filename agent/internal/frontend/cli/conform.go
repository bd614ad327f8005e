package cli

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/conform"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// The results of a conformance check.
const (
	checkPassed  = "passed"
	checkFailed  = "failed"
	checkSkipped = "skipped"
)

type checkResult struct {
	Check  string `json:"check"`
	Rule   string `json:"rule"`
	Result string `json:"result"`
	Reason string `json:"reason,omitempty"`
}

type conformOptions struct {
	*app
	plugin        conform.Plugin
	settings      []string
	storedCommand string
	json          bool
}

func newConformCommand(a *app) *cobra.Command {
	o := &conformOptions{app: a}
	cmd := &cobra.Command{
		Use:   "conform PROGRAM",
		Short: "Check that a plugin keeps the protocol: deadlines, cancelling, restart, replay and bad settings",
		Long: "Check that a plugin keeps the protocol: deadlines, cancelling, restart, replay and bad settings.\n" +
			"An input is really polled and an output really writes, so give it a device or a database that is for tests.",
		Example: `  rollcall conform ./rollcall-input-scale --set 'address = "127.0.0.1:4001"' --peer 127.0.0.1:4001`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return o.run(args[0]) },
	}

	flags := cmd.Flags()
	flags.StringArrayVar(&o.settings, "set", nil, "a setting under which it works, as `TOML`; for an input, of one device")
	flags.StringArrayVar(&o.plugin.Invalid, "invalid", nil, "a setting that it must refuse, as `TOML`")
	flags.StringVar(&o.plugin.Peer, "peer", "",
		"the `HOST:PORT` of its device or server as spelled in the settings, so that the checks can take that away")
	flags.StringVar(&o.plugin.Silent, "silent", "",
		"for an input with no such peer, the settings of a device that never answers, as `TOML`")
	flags.StringVar(&o.storedCommand, "stored", "", "for an output, a shell `COMMAND` that lists all that it has stored")
	flags.StringSliceVar(&o.plugin.Channels, "channels", nil,
		"for a processor of streams, the `NAMES` of a run's channels (default lf,lma)")
	flags.DurationVar(&o.plugin.Patience, "patience", 0, "how long to wait for what should come at once (default 15s)")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *conformOptions) run(program string) error {
	o.plugin.Program = program
	o.plugin.Settings = strings.Join(o.settings, "\n")
	if o.storedCommand != "" {
		o.plugin.Stored = func() (string, error) { return runInShell(o.storedCommand) }
	}

	ctx, stop := signalContext()
	defer stop()
	suite, err := conform.New(ctx, o.plugin)
	if _, ok := errors.AsType[conform.Unusable](err); ok {
		return api.WrongCall(err.Error())
	}
	if err != nil {
		return err
	}
	defer suite.Close()

	var results []checkResult
	for _, check := range suite.Checks {
		err := suite.Run(ctx, check)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		result := newCheckResult(check, err)
		results = append(results, result)
		if !o.json {
			printCheckResult(o.stdout, result)
		}
	}
	return o.finish(suite.Description, results)
}

// finish prints the totals, and fails if a check has failed.
func (o *conformOptions) finish(plugin *wire.Description, results []checkResult) error {
	counts := map[string]int{}
	for _, result := range results {
		counts[result.Result]++
	}

	var err error
	if o.json {
		err = printJSON(o.stdout, map[string]any{"kind": plugin.Kind, "name": plugin.Name, "checks": results})
	} else {
		_, err = fmt.Fprintf(o.stdout, "\nThe %s %q: %d passed, %d failed, %d skipped.\n",
			text.Printable(plugin.Kind), plugin.Name, counts[checkPassed], counts[checkFailed], counts[checkSkipped])
	}
	if err != nil {
		return err
	}
	if counts[checkFailed] > 0 {
		return errReported
	}
	return nil
}

func newCheckResult(check conform.Check, err error) checkResult {
	result := checkResult{Check: check.Name, Rule: check.Rule, Result: checkPassed}
	if err == nil {
		return result
	}
	result.Reason = err.Error()
	result.Result = checkFailed
	if _, ok := errors.AsType[conform.Skipped](err); ok {
		result.Result = checkSkipped
	}
	return result
}

func printCheckResult(w io.Writer, result checkResult) {
	fmt.Fprintf(w, "%-8s %-13s %s\n", result.Result, result.Check, result.Rule)
	for line := range strings.Lines(result.Reason) {
		fmt.Fprintf(w, "%24s %s\n", "", text.Printable(strings.TrimSpace(line)))
	}
}

// runInShell returns what a command line prints.
func runInShell(line string) (string, error) {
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
