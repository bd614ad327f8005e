package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

func newCorrectCommand(a *app) *cobra.Command {
	cmd := newGroupCommand("correct", "Record what really happened to a meter, so that reports are right",
		newCorrectionCommand(a, correction.Exchange, "--at TIME --old N --new N", "Record that a meter was replaced"),
		newCorrectionCommand(a, correction.Scale, "--from TIME --to TIME --factor F",
			"Multiply a period's consumption, or another point's values"),
		newCorrectionCommand(a, correction.Exclude, "--from TIME --to TIME", "Have a period's wrong values count as missing"),
		newCorrectionCommand(a, correction.Accept, "--at TIME", "Book an unbooked step as consumption"),
		newCorrectionCommand(a, correction.Dismiss, "--at TIME", "Settle an unbooked step as no consumption"),
		newCorrectionCommand(a, correction.Rename, "--new-name NAME", "Continue a device's history under another name"),
		newCorrectListCommand(a),
		newCorrectUndoCommand(a),
	)
	cmd.Long = "Record what really happened to a meter, so that reports are right.\n" +
		"Readings stay as they were measured. Each correction prints its id, and can be undone."
	return cmd
}

type correctionOptions struct {
	*app
	request correction.Request
	json    bool
}

// newCorrectionCommand returns the command that records one kind of correction.
func newCorrectionCommand(a *app, kind correction.Kind, usage, short string) *cobra.Command {
	o := &correctionOptions{app: a, request: correction.Request{Kind: kind}}
	cmd := &cobra.Command{
		Use:   fmt.Sprintf("%s --input NAME --device NAME %s --reason TEXT", kind, usage),
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	addCorrectionFlags(cmd.Flags(), &o.request)
	addSignatureFlags(cmd, &o.request.Signature)
	addJSONFlag(cmd, &o.json)
	return cmd
}

// addCorrectionFlags adds the flags that the request's kind takes.
func addCorrectionFlags(flags *pflag.FlagSet, request *correction.Request) {
	flags.StringVar(&request.Input, "input", "", "the input's `NAME`")
	flags.StringVar(&request.Device, "device", "", "the device's `NAME`")

	kind := request.Kind
	switch kind {
	case correction.Exchange:
		flags.StringVar(&request.Point, "point", "", "the counter's `NAME`, if the device has several")
		flags.StringVar(&request.At, "at", "", "the `TIME` of the exchange: RFC 3339, or a date and time in the site's zone")
		flags.StringVar(&request.Old, "old", "", "the old meter's last `READING`, in stored units")
		flags.StringVar(&request.New, "new", "", "the new meter's first `READING`, in stored units")
	case correction.Scale:
		flags.StringVar(&request.Point, "point", "", "the point's `NAME`; by default the device's counters")
		flags.StringVar(&request.Factor, "factor", "", "the `FACTOR`, such as 1.25, 4/3 or -1")
	case correction.Exclude:
		flags.StringVar(&request.Point, "point", "", "the point's `NAME`; by default all of the device's")
	case correction.Accept, correction.Dismiss:
		flags.StringVar(&request.Point, "point", "", "the counter's `NAME`")
		flags.StringVar(&request.At, "at", "", "the `TIME` at which the step ends, as the report gives it")
	case correction.Rename:
		flags.StringVar(&request.NewName, "new-name", "", "the `NAME` under which its history continues")
		flags.StringVar(&request.At, "at", "", "the `TIME` from which the old name is another device's")
	}

	if kind == correction.Scale || kind == correction.Exclude {
		flags.StringVar(&request.From, "from", "", "the first `TIME`: RFC 3339, a date, a date and time, or -24h")
		flags.StringVar(&request.To, "to", "", "the `TIME` before which to stop")
	}
	if kind != correction.Accept && kind != correction.Dismiss {
		flags.BoolVar(&request.Force, "force", false, "record it although the stored values speak against it")
	}
}

func (o *correctionOptions) run() error {
	o.request.By = signerName(o.request.By)
	receipt, err := act(o.app, "checking", service.Correct, o.request)
	printErr := showReceipt(o.app, receipt, o.json)
	return errors.Join(err, printErr)
}

func addSignatureFlags(cmd *cobra.Command, signature *correction.Signature) {
	cmd.Flags().StringVar(&signature.Reason, "reason", "", "a `TEXT` that says why, for whoever checks the bill")
	cmd.Flags().StringVar(&signature.By, "who", "", "your `NAME`; by default that of the system's user")
}

// signerName returns the name that was typed, or else the system's user. It names the
// person behind sudo too, since a service's folder is reached as the service's own user.
func signerName(typed string) string {
	if name := strings.TrimSpace(typed); name != "" {
		return name
	}
	name := "user " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if person := os.Getenv("SUDO_USER"); person != "" && person != name {
		return person + " as " + name
	}
	return name
}

// showReceipt prints only the id on standard output, for scripts. It is called even if the handler has failed, since a
// correction that was stored before the failure still applies.
func showReceipt(a *app, receipt correction.Receipt, asJSON bool) error {
	if receipt.ID == "" {
		return nil
	}
	if asJSON {
		return printJSON(a.stdout, receipt)
	}

	fmt.Fprintln(a.stdout, receipt.ID)
	settings, err := a.loadSettings()
	if err != nil {
		return err
	}
	printReceipt(a.stderr, receipt, settings.Timezone)
	return nil
}

func printReceipt(w io.Writer, receipt correction.Receipt, zone *time.Location) {
	verb := "Recorded"
	if receipt.Undone != nil {
		verb = "Undone"
	}
	subject := strings.TrimSpace(receipt.Device + " " + receipt.Point)
	fmt.Fprintf(w, "%s for %s: %s.\n", verb, text.Printable(subject), text.Printable(receipt.Describe(zone)))
	text.PrintLines(w, receipt.Notices)
}
