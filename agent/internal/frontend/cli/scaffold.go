package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/scaffold"
)

func (s *session) scaffoldCommand() *cobra.Command {
	var dir, sdkDir string
	cmd := &cobra.Command{
		Use:     "scaffold input|processor|output NAME",
		Short:   "Write a working plugin to start from, as a Go module with a test",
		Example: "  rollcall scaffold input scale",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			p := scaffold.Plugin{Kind: args[0], Name: args[1]}
			dir = cmp.Or(dir, p.Program())
			err = p.Validate(dir)
			if err == nil && sdkDir != "" {
				p.SDK, err = scaffold.SDKAt(sdkDir)
			} else if err == nil {
				p.SDK, err = scaffold.FindSDK()
			}
			if err != nil {
				return wrong("%w", err)
			}
			if err := p.Write(dir); err != nil {
				return err
			}
			fmt.Fprintf(s.stdout, "Wrote the %s %q, which is in main.go. Next:\n  cd %s\n", p.Kind, p.Name, dir)
			if err := scaffold.Resolve(dir); err != nil {
				fmt.Fprintf(s.stdout, "  go mod tidy      its dependencies are still to be fetched\n")
				defer fmt.Fprintf(s.stderr, "\nThe go command could not add them: %v\n", err)
			}
			_, err = fmt.Fprint(s.stdout, "  go test          its own test and the conformance checks\n  go build\n  rollcall check   rollcall.toml is a pipeline that uses it\n")
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the new `FOLDER`; by default rollcall-KIND-NAME")
	cmd.Flags().StringVar(&sdkDir, "sdk", "", "take the SDK from this `CHECKOUT` of Rollcall; by default the one that came with this program")
	return cmd
}
