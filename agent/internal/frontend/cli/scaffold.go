package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/scaffold"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const scaffoldNextSteps = `  go test          its own test and the conformance checks
  go build
  rollcall check   rollcall.toml is a pipeline that uses it
`

type scaffoldOptions struct {
	*app
	dir    string
	sdkDir string
}

func newScaffoldCommand(a *app) *cobra.Command {
	o := &scaffoldOptions{app: a}
	cmd := &cobra.Command{
		Use:     "scaffold input|processor|output NAME",
		Short:   "Write a working plugin to start from, as a Go module with a test",
		Example: "  rollcall scaffold input scale",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			return o.run(scaffold.Plugin{Kind: args[0], Name: args[1]})
		},
	}
	cmd.Flags().StringVar(&o.dir, "dir", "", "the new `FOLDER`; by default rollcall-KIND-NAME")
	cmd.Flags().StringVar(&o.sdkDir, "sdk", "",
		"take the SDK from this `CHECKOUT` of Rollcall; by default the one that came with this program")
	return cmd
}

func (o *scaffoldOptions) run(plugin scaffold.Plugin) error {
	dir := cmp.Or(o.dir, plugin.Program())
	err := plugin.Validate(dir)
	if err != nil {
		return api.WrongCall(err.Error())
	}
	if o.sdkDir != "" {
		plugin.SDK, err = scaffold.SDKAt(o.sdkDir)
	} else {
		plugin.SDK, err = scaffold.FindSDK()
	}
	if err != nil {
		return api.WrongCall(err.Error())
	}

	if err := plugin.Write(dir); err != nil {
		return err
	}
	fmt.Fprintf(o.stdout, "Wrote the %s %q, which is in main.go. Next:\n  cd %s\n", plugin.Kind, plugin.Name, dir)

	resolveErr := scaffold.Resolve(dir)
	if resolveErr != nil {
		fmt.Fprintln(o.stdout, "  go mod tidy      its dependencies are still to be fetched")
	}
	_, err = fmt.Fprint(o.stdout, scaffoldNextSteps)
	if resolveErr != nil {
		fmt.Fprintf(o.stderr, "\nThe go command could not add them: %v\n", resolveErr)
	}
	return err
}
