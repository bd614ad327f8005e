// Package convert turns a Telegraf configuration into a Rollcall pipeline. It
// is a program of its own, so that the agent knows no Modbus.
//
// Start reading at readTelegraf. It takes keys out of each section of the file, builds
// a pipeline from them, and lists in a report what is left out or will differ.
package convert

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/pflag"
)

const usage = `Usage: rollcall convert FILE [-o NEW]

Prints a Rollcall pipeline for the Modbus inputs, and the InfluxDB and file
outputs, of the Telegraf configuration in FILE. What is left out or will differ
is listed on standard error, and in comments.

  -o, --output NEW   write the pipeline to this file, which must not exist
`

// Main runs the program with these arguments, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	flags := pflag.NewFlagSet("rollcall convert", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(stdout, usage) }
	target := flags.StringP("output", "o", "", "")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "%v\n\n%s", err, usage)
		return 2
	case flags.NArg() != 1:
		fmt.Fprint(stderr, usage)
		return 2
	}
	if err := run(flags.Arg(0), *target, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, err)
		return 2
	}
	return 0
}

func run(source, target string, stdout, stderr io.Writer) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	r := &report{file: source}
	root, err := parse(text, r)
	if err != nil {
		return err
	}

	p := readTelegraf(root)
	if len(r.mistakes) > 0 {
		return errors.Join(r.mistakes...)
	}
	fmt.Fprint(stderr, r.text(""))
	if len(p.inputs) == 0 {
		return fmt.Errorf("%s has no [[inputs.modbus]] with a field that can be carried over", source)
	}

	pipeline := "# Converted from a Telegraf configuration.\n#\n" + r.text("# ") + p.text()
	if target == "" || target == "-" {
		_, err = io.WriteString(stdout, pipeline)
		return err
	}
	return create(target, pipeline)
}

// create makes a file that only its owner reads, since it may hold a password.
func create(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and is left as it is; name a new file", path)
	}
	if err != nil {
		return err
	}

	_, writeErr := f.WriteString(text)
	closeErr := f.Close()
	if writeErr == nil && closeErr == nil {
		return nil
	}
	removeErr := os.Remove(path)
	return errors.Join(writeErr, closeErr, removeErr)
}
