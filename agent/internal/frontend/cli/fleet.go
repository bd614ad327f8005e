package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

func newFleetCommand(a *app) *cobra.Command {
	return newGroupCommand("fleet", "Manage the fleet that this agent is a member of", newFleetForgetCommand(a))
}

func newFleetForgetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "forget MEMBER",
		Short: "Stop asking for a member that has gone for good; gaps and reports then go without its readings",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return runFleetForget(a, args[0]) },
	}
}

func runFleetForget(a *app, member string) error {
	settings, err := a.loadSettings()
	if err != nil {
		return err
	}
	err = engine.ForgetMember(a.configPath, settings, member)
	if errors.Is(err, engine.ErrNoFleet) {
		return api.WrongCall(err.Error())
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "The fleet has forgotten %s. If it is started again, it joins anew.\n", member)
	return nil
}
