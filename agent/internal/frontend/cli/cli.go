// Package cli is the rollcall command line. It parses flags, calls package service, and prints the answer.
//
// Each command is a file with an options struct, a constructor that binds the flags to it, a run
// method, and functions that print plain data to an [io.Writer]. A long printout has a file
// NAME_print.go. To add a command, copy discard.go and list the constructor in newRootCommand.
//
// What all commands share is in app.go (streams and the pipeline), call.go (running
// a handler) and flags.go. Package text lays out tables, times and counts.
package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1 // The thing asked about is not in order.
	exitUsage   = 2 // The configuration or the call is wrong.
)

// errReported makes a command exit with exitFailure when it has already printed the reason.
var errReported = errors.New("not fine")

// Run runs a command and returns its exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr, log: newLogger(stderr, slog.LevelInfo)}
	root := newRootCommand(a)
	if isCompletionRequest(args) {
		addCompletions(a, root, args)
	} else {
		addNamedInput(a, root, args)
	}
	root.SetArgs(args)

	// Cobra's errors for wrong arguments have no type of their own. They are recognized by occurring before this hook
	// has succeeded.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err != nil && !parsed {
		err = api.WrongCallf("%v\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return reportError(stderr, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "Rollcall collects industrial measurements and accounts for every slot.",
		Long: "Rollcall collects industrial measurements and accounts for every slot.\n\n" +
			"Try `rollcall demo`, then `rollcall init`. An input can have commands of its own: `rollcall INPUT --help`.\n" +
			"Exit status: 0 fine, 1 the thing asked about is not fine, 2 wrong configuration or call.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", defaultConfigName,
		"the pipeline: a TOML `FILE`, or a folder of them")

	root.AddCommand(
		newRunCommand(a),
		newDemoCommand(a),
		newInitCommand(a),
		newStreamCommand(a),
		newDiscardCommand(a),
		newFleetCommand(a),
		newConvertCommand(a),
		newCheckCommand(a),
		newReloadCommand(a),
		newReadCommand(a),
		newStatusCommand(a),
		newQueryCommand(a),
		newGapsCommand(a),
		newBackfillCommand(a),
		newImportCommand(a),
		newReportCommand(a),
		newReplayCommand(a),
		newPluginsCommand(a),
		newVersionCommand(a),
		newVerifyCommand(a),
		newBackupCommand(a),
		newDeadLettersCommand(a),
		newEventsCommand(a),
		newConformCommand(a),
		newCorrectCommand(a),
		newScaffoldCommand(a),
	)
	return root
}

// newGroupCommand returns a command that only holds others, and prints its help when it is run.
func newGroupCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// reportError prints a command's error, if it has one, and returns the exit status.
func reportError(stderr io.Writer, err error) int {
	if err == nil {
		return exitOK
	}
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		fmt.Fprintln(stderr, mistakes.Error())
		return exitUsage
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// The other program has printed its own reason.
		return max(exitFailure, exit.ExitCode())
	}

	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "rollcall:", text.PrintableLines(err.Error()))
	}
	if api.IsWrongCall(err) {
		return exitUsage
	}
	return exitFailure
}
