package cli

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// A tool is a command that an input plugin brings, such as `rollcall modbus scan`.
// The plugin describes its flags and runs it, so that the agent knows no device protocol.

// addNamedInput adds an input's tools, if the arguments name an input where a
// command would stand. If they do not, the usual error for an unknown command follows.
func addNamedInput(a *app, root *cobra.Command, args []string) {
	if _, _, err := root.Find(args); err == nil {
		return
	}

	// The plugin must be found before cobra parses the arguments, and --config can say where it is.
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(root.PersistentFlags())
	flags.BoolP("help", "h", false, "")
	if err := flags.Parse(args); err != nil {
		return
	}
	name := flags.Arg(0)
	if name == "completion" {
		return // Cobra adds this command only when it runs.
	}

	plugins, _ := a.newPluginHost(false) // A mistake in [agent] is reported when the tool runs.
	defer plugins.Close()
	addInputCommands(a, root, plugins, name)
}

// addInputCommands adds `rollcall INPUT TOOL` for each tool of an input, if there is such an input.
func addInputCommands(a *app, root *cobra.Command, plugins *host.Host, name string) {
	input, err := plugins.Describe(wire.KindInput, name)
	if err != nil || len(input.Tools) == 0 {
		return
	}
	group := newGroupCommand(input.Name, input.Summary)
	for _, tool := range input.Tools {
		group.AddCommand(newToolCommand(a, input.Name, tool))
	}
	root.AddCommand(group)
}

type toolOptions struct {
	*app
	request api.ToolRequest
	flags   []*toolFlag
}

func newToolCommand(a *app, input string, tool *wire.Tool) *cobra.Command {
	o := &toolOptions{app: a, request: api.ToolRequest{Input: input, Tool: tool.Name}}
	cmd := &cobra.Command{
		Use:   tool.Name,
		Short: tool.Summary,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	for _, setting := range tool.Settings {
		// Every tool has these two flags already.
		if setting.Name != "json" && setting.Name != "config" {
			o.flags = append(o.flags, addToolFlag(cmd, setting))
		}
	}
	addJSONFlag(cmd, &o.request.JSON)
	return cmd
}

func (o *toolOptions) run(cmd *cobra.Command) error {
	settings, err := encodeToolFlags(o.flags)
	if err != nil {
		return err
	}
	o.request.Settings = settings

	ctx, stop := signalContext()
	defer stop()
	plugins, err := o.newPluginHost(namesPipeline(cmd))
	if err != nil {
		return err
	}
	defer plugins.Close()

	caller, err := o.newCaller()
	if err != nil {
		// There is no pipeline, since newPluginHost would have reported a mistake in one.
		return service.RunToolWithoutPipeline(ctx, plugins, o.request, o.stdout)
	}
	return caller.RunTool(ctx, plugins, o.request, o.stdout)
}
