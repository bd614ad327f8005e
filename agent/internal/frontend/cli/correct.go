package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

func (s *session) correctCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "correct",
		Short: "Record what really happened to a meter, so that reports are right",
		Long: "Record what really happened to a meter, so that reports are right.\n" +
			"Readings stay as they were measured. Each correction prints its id, and can be undone.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	s.addWithJSON(cmd,
		s.correctionCommand(correction.Exchange, "--at TIME --old N --new N", "Record that a meter was replaced"),
		s.correctionCommand(correction.Scale, "--from TIME --to TIME --factor F", "Multiply a period's consumption, or another point's values"),
		s.correctionCommand(correction.Exclude, "--from TIME --to TIME", "Have a period's wrong values count as missing"),
		s.correctionCommand(correction.Accept, "--at TIME", "Book an unbooked step as consumption"),
		s.correctionCommand(correction.Dismiss, "--at TIME", "Settle an unbooked step as no consumption"),
		s.correctionCommand(correction.Rename, "--new-name NAME", "Continue a device's history under another name"),
		s.listCorrectionsCommand(), s.undoCorrectionCommand())
	return cmd
}

func (s *session) correctionCommand(kind correction.Kind, usage, short string) *cobra.Command {
	q := correction.Request{Kind: kind}
	cmd := &cobra.Command{
		Use:   fmt.Sprintf("%s --input NAME --device NAME %s --reason TEXT", kind, usage),
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			q.By = cmp.Or(strings.TrimSpace(q.By), userName())
			receipt, err := act(s, "checking", service.Correct, q)
			return s.printReceipt(receipt, err)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Input, "input", "", "the input's `NAME`")
	flags.StringVar(&q.Device, "device", "", "the device's `NAME`")
	signatureFlags(cmd, &q.Signature)
	switch kind {
	case correction.Exchange:
		flags.StringVar(&q.Point, "point", "", "the counter's `NAME`, if the device has several")
		flags.StringVar(&q.At, "at", "", "the `TIME` of the exchange: RFC 3339, or a date and time in the site's zone")
		flags.StringVar(&q.Old, "old", "", "the old meter's last `READING`, in stored units")
		flags.StringVar(&q.New, "new", "", "the new meter's first `READING`, in stored units")
	case correction.Scale:
		flags.StringVar(&q.Point, "point", "", "the point's `NAME`; by default the device's counters")
		flags.StringVar(&q.Factor, "factor", "", "the `FACTOR`, such as 1.25, 4/3 or -1")
	case correction.Exclude:
		flags.StringVar(&q.Point, "point", "", "the point's `NAME`; by default all of the device's")
	case correction.Accept, correction.Dismiss:
		flags.StringVar(&q.Point, "point", "", "the counter's `NAME`")
		flags.StringVar(&q.At, "at", "", "the `TIME` at which the step ends, as the report gives it")
	case correction.Rename:
		flags.StringVar(&q.NewName, "new-name", "", "the `NAME` under which its history continues")
		flags.StringVar(&q.At, "at", "", "the `TIME` from which the old name is another device's")
	}
	if kind == correction.Scale || kind == correction.Exclude {
		flags.StringVar(&q.From, "from", "", "the first `TIME`: RFC 3339, a date, a date and time, or -24h")
		flags.StringVar(&q.To, "to", "", "the `TIME` before which to stop")
	}
	if kind != correction.Accept && kind != correction.Dismiss {
		flags.BoolVar(&q.Force, "force", false, "record it although the stored values speak against it")
	}
	return cmd
}

func (s *session) undoCorrectionCommand() *cobra.Command {
	var q correction.UndoRequest
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Take a correction back; both stay on record",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			q.ID = args[0]
			q.By = cmp.Or(strings.TrimSpace(q.By), userName())
			receipt, err := act(s, "checking", service.UndoCorrection, q)
			return s.printReceipt(receipt, err)
		},
	}
	signatureFlags(cmd, &q.Signature)
	return cmd
}

func signatureFlags(cmd *cobra.Command, signature *correction.Signature) {
	cmd.Flags().StringVar(&signature.Reason, "reason", "", "a `TEXT` that says why, for whoever checks the bill")
	cmd.Flags().StringVar(&signature.By, "who", "", "your `NAME`; by default that of the system's user")
}

// userName names the person behind sudo too, since a service's folder is reached as its own user.
func userName() string {
	name := "user " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if person := os.Getenv("SUDO_USER"); person != "" && person != name {
		return person + " as " + name
	}
	return name
}

// printReceipt puts only the id on standard output, for scripts. It does so even if the
// command failed after the correction was stored, since the correction then stands.
func (s *session) printReceipt(receipt correction.Receipt, failure error) error {
	if receipt.ID == "" {
		return failure
	}
	if s.json {
		return errors.Join(failure, s.printJSON(receipt))
	}
	fmt.Fprintln(s.stdout, receipt.ID)
	agent, err := s.agent()
	if err != nil {
		return errors.Join(failure, err)
	}
	verb := "Recorded"
	if receipt.Undone != nil {
		verb = "Undone"
	}
	subject := strings.TrimSpace(receipt.Device + " " + receipt.Point)
	fmt.Fprintf(s.stderr, "%s for %s: %s.\n", verb, printable(subject), printable(receipt.Describe(agent.Timezone)))
	for _, notice := range receipt.Notices {
		fmt.Fprintln(s.stderr, printable(notice))
	}
	return failure
}
