package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

func (s *session) pluginsCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:   "plugins [NAME]",
		Short: "List the plugins, or print one's settings as sample TOML",
		Long:  "List the plugins, or print one's settings as sample TOML.\nNAME is a plugin's name, or its table in a pipeline, such as outputs.file.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := s.pluginHost(cmd.Flags().Changed("config"))
			if err != nil {
				return err
			}
			defer h.Close()
			found, err := describePlugins(h, args)
			switch {
			case len(found) == 0:
				return err
			case s.json:
				return errors.Join(err, s.printDescriptions(found))
			case markdown:
				fmt.Fprint(s.stdout, config.Reference(found, pipeline.Vocabulary))
			case len(args) > 0:
				for _, d := range found {
					fmt.Fprint(s.stdout, config.Sample(d))
				}
			default:
				t := newTable(s.stdout, "KIND", "NAME", "SUMMARY")
				for _, d := range found {
					t.row(d.Kind, d.Name, d.Summary)
				}
				return errors.Join(err, t.end())
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print every setting as a Markdown page")
	return cmd
}

// pluginHost finds plugins with or without a pipeline, unless one was named.
func (s *session) pluginHost(named bool) (*host.Host, error) {
	if exists := s.configExists() == nil; !named && !exists {
		return host.New(config.Plugins{}, s.log), nil
	}
	agent, err := s.agent()
	return host.New(agent.Plugins, s.log), err
}

// describePlugins returns the plugins that are named, or all, and the errors of
// those that do not start.
func describePlugins(h *host.Host, wanted []string) (found []*wire.Description, err error) {
	var names []string
	for _, kind := range []string{wire.KindInput, wire.KindProcessor, wire.KindOutput} {
		for _, name := range h.Names(kind) {
			names = append(names, name)
			if len(wanted) > 0 && !slices.Contains(wanted, name) && !slices.Contains(wanted, kind+"s."+name) {
				continue
			}
			if d, failure := h.Describe(kind, name); failure != nil {
				err = errors.Join(err, failure)
			} else {
				found = append(found, d)
			}
		}
	}
	switch {
	case len(names) == 0:
		return nil, errors.New("no plugin is installed; plugins stand beside the rollcall program, or in plugin_dirs")
	case len(found) == 0 && err == nil:
		return nil, wrong("there is no plugin %q among %s%s", wanted[0], strings.Join(names, ", "), suggest.Hint(wanted[0], names))
	}
	return found, err
}

func (s *session) printDescriptions(found []*wire.Description) error {
	plugins := make([]json.RawMessage, len(found))
	for i, d := range found {
		var err error
		plugins[i], err = (protojson.MarshalOptions{UseProtoNames: true}).Marshal(d)
		if err != nil {
			return err
		}
	}
	return s.printJSON(map[string]any{"plugins": plugins})
}
