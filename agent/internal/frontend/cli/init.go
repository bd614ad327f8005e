package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

//go:embed starter.toml
var starterPipeline []byte

const initNextSteps = "Wrote %[1]s. Put in your devices and points, or start `rollcall-sim` to try it as it is. Then:\n" +
	"  rollcall check -c %[1]s    validate it\n" +
	"  rollcall read -c %[1]s     poll once and print\n" +
	"  rollcall run -c %[1]s      collect\n"

func newInitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented starting pipeline",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return runInit(a) },
	}
}

func runInit(a *app) error {
	path := a.configPath
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, defaultConfigName)
	}
	if err := writeStarterPipeline(path); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.stdout, initNextSteps, path)
	return err
}

func writeStarterPipeline(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if errors.Is(err, fs.ErrExist) {
		return api.WrongCallf("%s is already there and was left as it is; name another file with -c", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(starterPipeline)
	return errors.Join(err, file.Close())
}
