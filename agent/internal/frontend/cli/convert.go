package cli

import (
	"os"
	"os/exec"

	"github.com/spf13/cobra"
)

// newConvertCommand hands its arguments to another program, so that the agent needs to link no device protocol.
func newConvertCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:                "convert FILE",
		Short:              "Turn a Telegraf configuration into a pipeline",
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return runConvert(a, args) },
	}
}

func runConvert(a *app, args []string) error {
	path, err := a.newBundledHost().Find("rollcall-convert")
	if err != nil {
		return err
	}
	program := exec.Command(path, args...)
	program.Stdin = os.Stdin
	program.Stdout = a.stdout
	program.Stderr = a.stderr
	return program.Run()
}
