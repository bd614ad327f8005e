package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is the version that the linker sets in the programs of an installation package.
var release string

type versionOptions struct {
	*app
	json bool
}

func newVersionCommand(a *app) *cobra.Command {
	o := &versionOptions{app: a}
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *versionOptions) run() error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if o.json {
		return printJSON(o.stdout, map[string]string{"version": version(), "go": runtime.Version(), "platform": platform})
	}
	_, err := fmt.Fprintln(o.stdout, "rollcall", version(), runtime.Version(), platform)
	return err
}

// version returns the release or else the module's version, which the go command takes from a tag or a commit.
func version() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "(devel)" || info.Main.Version == "" {
		return "devel"
	}
	return info.Main.Version
}
