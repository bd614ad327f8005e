// Package cli is the rollcall command line, with one file for each command.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// The exit statuses.
const (
	exitFine    = 0
	exitNotFine = 1
	exitWrong   = 2 // the configuration or the call
)

// errNotFine ends a command that has already printed what is not fine.
var errNotFine = errors.New("not fine")

func wrong(format string, args ...any) error {
	return api.WrongCall(fmt.Errorf(format, args...).Error())
}

// session is one run of the program.
type session struct {
	stdout, stderr io.Writer
	log            *slog.Logger
	configPath     string
	json           bool
}

// Run runs a command and returns its exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	s := &session{stdout: stdout, stderr: stderr, log: slog.New(slog.NewTextHandler(stderr, nil))}
	understood := false
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "Rollcall collects industrial measurements and accounts for every slot.",
		Long: "Rollcall collects industrial measurements and accounts for every slot.\n\n" +
			"Try `rollcall demo`, then `rollcall init`. An input can have commands of its own: `rollcall INPUT --help`.\n" +
			"Exit status: 0 fine, 1 the thing asked about is not fine, 2 wrong configuration or call.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateFlagGroups()
			understood = err == nil
			return err
		},
	}
	root.PersistentFlags().StringVarP(&s.configPath, "config", "c", "rollcall.toml", "the pipeline: a TOML `FILE`, or a folder of them")
	root.AddCommand(s.runCommand(), s.demoCommand(), s.initCommand(), s.streamCommand(), s.discardCommand(), s.fleetCommand(), s.convertCommand())
	s.addWithJSON(root, s.checkCommand(), s.reloadCommand(), s.readCommand(), s.statusCommand(), s.queryCommand(), s.gapsCommand(),
		s.backfillCommand(), s.importCommand(), s.reportCommand(), s.replayCommand(), s.pluginsCommand(), s.versionCommand())
	s.addWithJSON(root, s.verifyCommand(), s.backupCommand(), s.deadLettersCommand(), s.eventsCommand())
	s.addWithJSON(root, s.conformCommand())
	root.AddCommand(s.correctCommand())
	root.AddCommand(s.scaffoldCommand())
	if completing(args) {
		s.addCompletions(root, args)
	} else {
		s.addTools(root, args)
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteC()
	if err != nil && !understood {
		err = wrong("%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return s.report(err)
}

func (s *session) addWithJSON(parent *cobra.Command, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
		parent.AddCommand(cmd)
	}
}

func (s *session) report(err error) int {
	if err == nil {
		return exitFine
	}
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		fmt.Fprintln(s.stderr, mistakes.Error())
		return exitWrong
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok { // of a program that has said why
		return max(exitNotFine, exit.ExitCode())
	}
	if !errors.Is(err, errNotFine) {
		fmt.Fprintln(s.stderr, "rollcall:", printableLines(err.Error()))
	}
	if _, ok := errors.AsType[api.WrongCall](err); ok {
		return exitWrong
	}
	return exitNotFine
}

// untilSignal ends at the first SIGINT or SIGTERM. A second one ends the process.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (s *session) configExists() error {
	if _, err := os.Stat(s.configPath); errors.Is(err, fs.ErrNotExist) {
		return wrong("there is no pipeline %s; name yours with -c, or start one with `rollcall init`", s.configPath)
	}
	return nil
}

// load reads the whole pipeline and starts its plugins.
func (s *session) load() (*engine.Engine, error) {
	if err := s.configExists(); err != nil {
		return nil, err
	}
	return engine.Load(s.configPath, s.stdout, s.log)
}

// serviceUser is the user whom the packages make.
const serviceUser = "rollcall"

// loadToWrite is load for a command that takes the data folder.
func (s *session) loadToWrite() (*engine.Engine, error) {
	e, err := s.load()
	if err != nil {
		return nil, err
	}
	if err := mayWrite(e.Pipeline.Config.Agent.DataDir, serviceUser); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// agent reads only the [agent] table, so that the store can be read without
// the pipeline's secrets or plugins.
func (s *session) agent() (config.Agent, error) {
	if err := s.configExists(); err != nil {
		return config.Agent{}, err
	}
	agent, mistakes := config.LoadAgent(s.configPath)
	if len(mistakes) > 0 {
		return agent, mistakes
	}
	return agent, nil
}

// withStore calls use with the store, whether or not an agent is running.
func (s *session) withStore(use func(config.Agent, *store.Reader) error) error {
	caller, err := s.newCaller()
	if err != nil {
		return err
	}
	return caller.Folder().Read(func(reader *store.Reader) error {
		err := use(caller.Settings, reader)
		if errors.Is(err, errNotFine) && reader.Damage() != nil {
			return nil //nolint:nilerr // Read returns the damage, which then is all that there is to say
		}
		return err
	})
}

func (s *session) printJSON(v any) error {
	out := json.NewEncoder(s.stdout)
	out.SetEscapeHTML(false)
	return out.Encode(v)
}
