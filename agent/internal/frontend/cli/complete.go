package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/scaffold"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// completionTimeout is how long a shell waits for the agent.
const completionTimeout = 2 * time.Second

// plainWord matches the names that are safe to offer, since they have no character that is special to a shell.
var plainWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// isCompletionRequest reports whether a shell is asking what can come next.
func isCompletionRequest(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// addCompletions tells the shell what each command, flag and argument takes.
func addCompletions(a *app, root *cobra.Command, args []string) {
	addTypedInputs(a, root, args)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	newCompletions(a).register(root)
}

// addTypedInputs adds the commands of the inputs that the arguments name, or that the first word is a prefix of.
// Pressing Tab starts only plugins next to this program, and never one that a pipeline in the folder names.
func addTypedInputs(a *app, root *cobra.Command, args []string) {
	plugins := a.newBundledHost()
	defer plugins.Close()

	for _, name := range plugins.Names(wire.KindInput) {
		isBegun := len(args) == 2 && strings.HasPrefix(name, args[1])
		isTaken := slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Name() == name })
		if (isBegun || slices.Contains(args, name)) && !isTaken {
			addInputCommands(a, root, plugins, name)
		}
	}
}

// completions says what the shell offers for flags and arguments.
type completions struct {
	// flags is keyed by a flag's name, or by "COMMAND FLAG" where a command's flag differs from others of that name.
	flags map[string]cobra.CompletionFunc
	// firstArguments is keyed by a command's name.
	firstArguments map[string]cobra.CompletionFunc
}

func newCompletions(a *app) completions {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	return completions{
		flags: map[string]cobra.CompletionFunc{
			"config":        files,
			"xlsx":          files,
			"export output": files,
			"dir":           folders,
			"sdk":           folders,
			"on-conflict":   completeWords("best_quality", "keep_first", "keep_last"),
			"gaps by":       completeWords(gapLevels...),
			"report by":     completeWords("15m", "hour", "shift", "day", "week", "month", "year", "tariff"),
			"input":         completeFromPipeline(a, view.KnownInputs),
			"device":        completeFromPipeline(a, view.KnownDevices),
			"point":         completeFromPipeline(a, view.KnownPoints),
			"output":        completeFromStore(a, view.KnownOutputs),
		},
		firstArguments: map[string]cobra.CompletionFunc{
			"conform":  files,
			"convert":  files,
			"import":   files,
			"backup":   folders,
			"scaffold": completeWords(scaffold.Kinds...),
			"plugins":  completePlugins(a),
		},
	}
}

// register gives a command, and all below it, their completions.
func (c completions) register(cmd *cobra.Command) {
	prefix := cmd.Name() + " "
	for key, complete := range c.flags {
		if c.flags[prefix+key] != nil {
			continue // The command's own entry wins.
		}
		// This fails for a flag that the command lacks, which needs no completion.
		_ = cmd.RegisterFlagCompletionFunc(strings.TrimPrefix(key, prefix), complete)
	}
	if complete := c.firstArguments[cmd.Name()]; complete != nil {
		cmd.ValidArgsFunction = onlyFirstArgument(complete)
	}
	for _, child := range cmd.Commands() {
		c.register(child)
	}
}

// onlyFirstArgument offers nothing after the first argument, unless the command passes its flags on as arguments.
func onlyFirstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && !cmd.DisableFlagParsing {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matchingWords(words, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

func completePlugins(a *app) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		plugins, _ := a.newPluginHost(false) // With a mistake in [agent], it finds those next to this program.
		defer plugins.Close()

		var names []string
		for _, kind := range pluginKinds {
			names = append(names, plugins.Names(kind)...)
		}
		return matchingWords(names, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFromStore offers names from the store, which can be read without plugins or secrets. With no store, it offers
// none.
func completeFromStore(a *app, list func(*store.Reader) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		_ = a.readStore(func(reader *store.Reader, _ config.Agent) error {
			names = list(reader)
			return nil
		})
		return matchingWords(names, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFromPipeline is completeFromStore for names that come from the polled devices.
func completeFromPipeline(a *app, list func(*store.Reader, []*sdk.Source) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		_ = a.readStore(func(reader *store.Reader, settings config.Agent) error {
			names = list(reader, knownSources(cmd.Context(), reader, settings))
			return nil
		})
		return matchingWords(names, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// knownSources returns the devices that were last polled. A member of a fleet polls only its share, so its agent is asked
// for the rest.
func knownSources(ctx context.Context, reader *store.Reader, settings config.Agent) []*sdk.Source {
	sources, _ := reader.Readings.LastRoll()
	if !settings.InFleet {
		return sources
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	all, _ := service.Sources.Call(ctx, service.Running{DataDir: settings.DataDir}, struct{}{}, nil)
	return append(sources, all...)
}

// matchingWords returns the plain words that begin with what was typed, sorted and each once.
func matchingWords(words []string, typed string) []string {
	var matches []string
	for _, word := range words {
		if strings.HasPrefix(word, typed) && plainWord.MatchString(word) {
			matches = append(matches, word)
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches)
}
