package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter.toml
var starter []byte

func (s *session) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented starting pipeline",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path := s.configPath
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, "rollcall.toml")
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
			if errors.Is(err, fs.ErrExist) {
				return wrong("%s is already there and was left as it is; name another file with -c", path)
			} else if err != nil {
				return err
			}
			_, err = file.Write(starter)
			if err = errors.Join(err, file.Close()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(s.stdout, "Wrote %[1]s. Put in your devices and points, or start `rollcall-sim` to try it as it is. Then:\n"+
				"  rollcall check -c %[1]s    validate it\n"+
				"  rollcall read -c %[1]s     poll once and print\n"+
				"  rollcall run -c %[1]s      collect\n", path)
			return err
		},
	}
}
