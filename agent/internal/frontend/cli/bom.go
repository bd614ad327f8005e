package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// bomFlag is --bom, which overrides a command's own choice of whether its CSV has a byte-order mark.
type bomFlag struct {
	cmd   *cobra.Command
	value bool
}

func (f *bomFlag) add(cmd *cobra.Command, byDefault string) {
	f.cmd = cmd
	cmd.Flags().BoolVar(&f.value, "bom", false, "begin CSV with the byte-order mark that Excel needs, or with --bom=false do not (default: "+byDefault+")")
}

func (f *bomFlag) write(w io.Writer, byDefault bool) {
	wanted := byDefault
	if f.cmd.Flags().Changed("bom") {
		wanted = f.value
	}
	if wanted {
		_, _ = io.WriteString(w, format.BOM) // a failure shows when the table is written
	}
}

// isEmptyFile reports whether output begins a file, and does not go to a program or a terminal.
func isEmptyFile(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}
