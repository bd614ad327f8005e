package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/scaffold"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// completing reports whether a shell is asking what can come next.
func completing(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// addCompletions tells the shell what each flag and argument takes. A press of Tab
// starts only a plugin beside this program, and none that a pipeline in the folder names.
func (s *session) addCompletions(root *cobra.Command, args []string) {
	h := host.New(config.Plugins{}, s.log)
	defer h.Close()
	for _, name := range h.Names(wire.KindInput) {
		// The first word may become an input's name, or be one.
		named := slices.Contains(args, name) || len(args) == 2 && strings.HasPrefix(name, args[1])
		if named && !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name }) {
			s.addToolsOf(root, h, name)
		}
	}

	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	// A flag is named with its command where others have one of that name.
	flags := map[string]cobra.CompletionFunc{
		"config":        files,
		"xlsx":          files,
		"export output": files,
		"dir":           folders,
		"sdk":           folders,
		"on-conflict":   words("best_quality", "keep_first", "keep_last"),
		"gaps by":       words("site", "input", "device", "point"),
		"report by":     words("15m", "hour", "shift", "day", "week", "month", "year", "tariff"),
		"input":         s.stored(inputNames),
		"device":        s.stored(deviceNames),
		"point":         s.stored(pointNames),
		"output":        s.stored(outputNames),
	}
	firstArguments := map[string]cobra.CompletionFunc{
		"conform":  files,
		"convert":  files,
		"import":   files,
		"backup":   folders,
		"scaffold": words(scaffold.Kinds...),
		"plugins":  s.pluginNames,
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		for key, complete := range flags {
			if flag := strings.TrimPrefix(key, cmd.Name()+" "); flag != key || flags[cmd.Name()+" "+key] == nil {
				_ = cmd.RegisterFlagCompletionFunc(flag, complete) // which fails for a flag that the command lacks
			}
		}
		if complete := firstArguments[cmd.Name()]; complete != nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) > 0 && !cmd.DisableFlagParsing {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return complete(cmd, args, typed)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
}

// plainWord leaves out the names that a shell could take for something else.
var plainWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

func words(all ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(word string) bool {
			return !strings.HasPrefix(word, typed) || !plainWord.MatchString(word)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) pluginNames(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	h, _ := s.pluginHost(false) // with a mistake in [agent], it finds those beside this program
	defer h.Close()
	return words(slices.Concat(h.Names(wire.KindInput), h.Names(wire.KindProcessor), h.Names(wire.KindOutput))...)(cmd, args, typed)
}

// stored offers names from the store, which takes no plugin and no secret. With no store, it offers none.
func (s *session) stored(list func(*store.Reader) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		_ = s.withStore(func(_ config.Agent, reader *store.Reader) error {
			names = list(reader)
			return nil
		})
		return words(names...)(cmd, args, typed)
	}
}

func roll(reader *store.Reader) []*sdk.Source {
	sources, _ := reader.Readings.LastRoll()
	return sources
}

func inputNames(reader *store.Reader) (names []string) {
	for _, source := range roll(reader) {
		names = append(names, source.Input)
	}
	runs, _ := reader.Events.Runs()
	for _, run := range runs {
		names = append(names, run.Input)
	}
	return names
}

func deviceNames(reader *store.Reader) (names []string) {
	for _, source := range roll(reader) {
		names = append(names, source.Device)
	}
	return names
}

func pointNames(reader *store.Reader) (names []string) {
	for _, source := range roll(reader) {
		for _, point := range source.Points {
			names = append(names, point.Name)
		}
	}
	return names
}

func outputNames(reader *store.Reader) (names []string) {
	outputs, _ := reader.Outputs.Progress()
	for _, output := range outputs {
		names = append(names, output.Output)
	}
	return names
}
