package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

var pluginKinds = []string{wire.KindInput, wire.KindProcessor, wire.KindOutput}

type pluginsOptions struct {
	*app
	// names is empty for all plugins.
	names    []string
	markdown bool
	json     bool
}

func newPluginsCommand(a *app) *cobra.Command {
	o := &pluginsOptions{app: a}
	cmd := &cobra.Command{
		Use:   "plugins [NAME]",
		Short: "List the plugins, or print one's settings as sample TOML",
		Long: "List the plugins, or print one's settings as sample TOML.\n" +
			"NAME is a plugin's name, or its table in a pipeline, such as outputs.file.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.names = args
			return o.run(cmd)
		},
	}
	cmd.Flags().BoolVar(&o.markdown, "markdown", false, "print every setting as a Markdown page")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *pluginsOptions) run(cmd *cobra.Command) error {
	plugins, err := o.newPluginHost(namesPipeline(cmd))
	if err != nil {
		return err
	}
	defer plugins.Close()

	found, err := describePlugins(plugins, o.names)
	if len(found) == 0 {
		return err
	}
	printErr := o.print(found)
	return errors.Join(err, printErr)
}

// describePlugins returns the plugins that are named, or all, and the errors of those that do not start.
func describePlugins(plugins *host.Host, wanted []string) ([]*wire.Description, error) {
	var installed []string
	var found []*wire.Description
	var failures []error
	for _, kind := range pluginKinds {
		for _, name := range plugins.Names(kind) {
			installed = append(installed, name)
			isWanted := len(wanted) == 0 || slices.Contains(wanted, name) || slices.Contains(wanted, kind+"s."+name)
			if !isWanted {
				continue
			}
			description, err := plugins.Describe(kind, name)
			if err != nil {
				failures = append(failures, err)
				continue
			}
			found = append(found, description)
		}
	}

	if len(installed) == 0 {
		return nil, errors.New("no plugin is installed; plugins stand beside the rollcall program, or in plugin_dirs")
	}
	if len(found) == 0 && len(failures) == 0 {
		return nil, api.WrongCallf("there is no plugin %q among %s%s",
			wanted[0], strings.Join(installed, ", "), suggest.Hint(wanted[0], installed))
	}
	return found, errors.Join(failures...)
}

func (o *pluginsOptions) print(found []*wire.Description) error {
	switch {
	case o.json:
		return printPluginsJSON(o.stdout, found)
	case o.markdown:
		fmt.Fprint(o.stdout, config.Reference(found, pipeline.Vocabulary))
		return nil
	case len(o.names) > 0:
		for _, description := range found {
			fmt.Fprint(o.stdout, config.Sample(description))
		}
		return nil
	}
	return printPluginList(o.stdout, found)
}

func printPluginList(w io.Writer, found []*wire.Description) error {
	t := text.NewTable(w, "KIND", "NAME", "SUMMARY")
	for _, description := range found {
		t.Row(description.Kind, description.Name, description.Summary)
	}
	return t.Flush()
}

func printPluginsJSON(w io.Writer, found []*wire.Description) error {
	options := protojson.MarshalOptions{UseProtoNames: true}
	var plugins []json.RawMessage
	for _, description := range found {
		encoded, err := options.Marshal(description)
		if err != nil {
			return err
		}
		plugins = append(plugins, encoded)
	}
	return printJSON(w, map[string]any{"plugins": plugins})
}
