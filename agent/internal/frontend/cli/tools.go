package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// These commands belong to other programs, so that the core knows no protocol.

func (s *session) convertCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "convert FILE",
		Short:              "Turn a Telegraf configuration into a pipeline",
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := host.New(config.Plugins{}, s.log).Find("rollcall-convert")
			if err != nil {
				return err
			}
			program := exec.Command(path, args...)
			program.Stdin = os.Stdin
			program.Stdout = s.stdout
			program.Stderr = s.stderr
			return program.Run()
		},
	}
}

// addTools adds `rollcall INPUT TOOL`, if the arguments name an input where a
// command would stand. If they do not, the usual error for a command follows.
func (s *session) addTools(root *cobra.Command, args []string) {
	early := pflag.NewFlagSet("", pflag.ContinueOnError)
	early.ParseErrorsAllowlist.UnknownFlags = true
	early.SetOutput(io.Discard)
	early.AddFlagSet(root.PersistentFlags())
	early.BoolP("help", "h", false, "")
	if _, _, unknown := root.Find(args); unknown == nil || early.Parse(args) != nil || early.Arg(0) == "completion" {
		return
	}
	h, _ := s.pluginHost(false) // a mistake in [agent] is reported when the tool runs
	defer h.Close()
	s.addToolsOf(root, h, early.Arg(0))
}

func (s *session) addToolsOf(root *cobra.Command, h *host.Host, input string) {
	d, err := h.Describe(wire.KindInput, input)
	if err != nil || len(d.Tools) == 0 {
		return
	}
	parent := &cobra.Command{
		Use:   d.Name,
		Short: d.Summary,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, tool := range d.Tools {
		s.addWithJSON(parent, s.toolCommand(d.Name, tool))
	}
	root.AddCommand(parent)
}

func flagOf(s *wire.Setting) string { return strings.ReplaceAll(s.Name, "_", "-") }

// typed gathers the texts that are given for a flag.
type typed struct {
	setting *wire.Setting
	texts   []string
}

func (t *typed) String() string { return t.setting.Default }
func (t *typed) Type() string {
	return map[wire.Setting_Type]string{
		wire.Setting_BOOLEAN:  "bool",
		wire.Setting_INTEGER:  "int",
		wire.Setting_FLOAT:    "number",
		wire.Setting_DURATION: "duration",
		wire.Setting_STRING:   "text",
		wire.Setting_TEXT:     "text",
		wire.Setting_PATH:     "path",
	}[t.setting.Type]
}

func (t *typed) Set(text string) error {
	t.texts = append(t.texts, text)
	return nil
}

func (s *session) toolCommand(input string, tool *wire.Tool) *cobra.Command {
	var flags []*typed
	cmd := &cobra.Command{Use: tool.Name, Short: tool.Summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		values := map[string]any{}
		var mistakes []error
		for _, f := range flags {
			list := make([]any, len(f.texts))
			for i, text := range f.texts {
				var err error
				list[i], err = config.ParseFlag(f.setting, text)
				if err != nil {
					mistakes = append(mistakes, wrong("--%s: %w", flagOf(f.setting), err))
				}
			}
			switch {
			case len(list) == 0 && f.setting.Required:
				mistakes = append(mistakes, wrong("--%s is missing (%s)", flagOf(f.setting), f.setting.Help))
			case len(list) == 0:
			case f.setting.List:
				values[f.setting.Name] = list
			default:
				values[f.setting.Name] = list[len(list)-1]
			}
		}
		if len(mistakes) > 0 {
			return errors.Join(mistakes...)
		}
		object, _ := json.Marshal(values) // finite scalars
		return s.runTool(api.ToolRequest{
			Input:    input,
			Tool:     tool.Name,
			Settings: object,
			JSON:     s.json,
		}, cmd.Flags().Changed("config"))
	}}
	for _, setting := range slices.DeleteFunc(slices.Clone(tool.Settings), func(s *wire.Setting) bool { return s.Name == "json" || s.Name == "config" }) {
		f := &typed{setting: setting}
		if flag := cmd.Flags().VarPF(f, flagOf(setting), "", config.Explain(setting)); setting.Type == wire.Setting_BOOLEAN {
			flag.NoOptDefVal = "true"
		}
		flags = append(flags, f)
	}
	return cmd
}

// runTool goes through the agent if one is running, so that the tool shares its
// connections and delays none of its polls.
func (s *session) runTool(q api.ToolRequest, named bool) error {
	ctx, stop := untilSignal()
	defer stop()
	h, err := s.pluginHost(named)
	if err != nil {
		return err
	}
	defer h.Close()
	var links ownership.Links = ownership.AllLinks{}
	if caller, err := s.newCaller(); err == nil {
		ran, err := service.Tool.Call(ctx, caller, q, func(u api.Update) { _, _ = s.stdout.Write(u.Stdout) })
		if ran || err != nil && !errors.Is(err, api.ErrNotRunning) {
			return err
		}
		links, err = engine.OfflineLinks(s.configPath, caller.Settings)
		if err != nil {
			return err
		}
	}
	in, err := h.Input(q.Input, nil)
	if err != nil {
		return err
	}
	return service.RunTool(ctx, in, q, links, s.stdout)
}
