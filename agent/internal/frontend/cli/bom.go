package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// bomFlag is --bom, which overrides a command's own choice of whether its CSV has a byte-order mark.
type bomFlag struct {
	flag  *pflag.Flag
	value bool
}

// addBOMFlag adds --bom. For the help, byDefault says when the command writes the mark without it.
func addBOMFlag(cmd *cobra.Command, bom *bomFlag, byDefault string) {
	cmd.Flags().BoolVar(&bom.value, "bom", false,
		"begin CSV with the byte-order mark that Excel needs, or with --bom=false do not (default: "+byDefault+")")
	bom.flag = cmd.Flags().Lookup("bom")
}

// write writes the mark if the flag asks for it or, without the flag, if byDefault is set.
func (f *bomFlag) write(w io.Writer, byDefault bool) {
	wanted := byDefault
	if f.flag.Changed {
		wanted = f.value
	}
	if wanted {
		_, _ = io.WriteString(w, format.BOM) // A failure shows when the table is written.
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
