package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

type correctUndoOptions struct {
	*app
	request correction.UndoRequest
	json    bool
}

func newCorrectUndoCommand(a *app) *cobra.Command {
	o := &correctUndoOptions{app: a}
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Take a correction back; both stay on record",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return o.run(args[0]) },
	}
	addSignatureFlags(cmd, &o.request.Signature)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *correctUndoOptions) run(id string) error {
	o.request.ID = id
	o.request.By = signerName(o.request.By)
	receipt, err := act(o.app, "checking", service.UndoCorrection, o.request)
	printErr := showReceipt(o.app, receipt, o.json)
	return errors.Join(err, printErr)
}
