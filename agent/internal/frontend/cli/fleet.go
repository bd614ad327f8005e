package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func (s *session) fleetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "Manage the fleet that this agent is a member of",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "forget MEMBER",
		Short: "Stop asking for a member that has gone for good; gaps and reports then go without its readings",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			agent, err := s.agent()
			if err != nil {
				return err
			}
			err = engine.ForgetMember(s.configPath, agent, args[0])
			if errors.Is(err, engine.ErrNoFleet) {
				return wrong("%w", err)
			}
			if err == nil {
				fmt.Fprintf(s.stdout, "The fleet has forgotten %s. If it is started again, it joins anew.\n", args[0])
			}
			return err
		},
	})
	return cmd
}

func (s *session) printFleet(f *view.FleetStatus) error {
	if f == nil {
		return nil
	}
	scope := "the whole fleet's"
	if slices.ContainsFunc(f.Members, func(m view.MemberStatus) bool { return m.Unreachable != "" }) {
		scope = "only those of the members that answer"
	}
	fmt.Fprintf(s.stdout, "\nThis is the member %s of a fleet. The devices below are %s.\n", f.Member, scope)
	if f.EtcdFailure != "" {
		fmt.Fprintf(s.stdout, "It cannot use etcd, so no link changes hands: %s\n", printable(f.EtcdFailure))
	}
	if len(f.Members) == 0 {
		return nil
	}
	t := newTable(s.stdout, "MEMBER", "ADDRESS", "IN ETCD", "LINKS", "INPUTS", "NOTE")
	for _, m := range f.Members {
		note := ""
		if m.Unreachable != "" {
			note = "cannot be reached: " + m.Unreachable
		} else if m.Status != nil {
			note = troubleOf(*m.Status)
		}
		if f.EtcdFailure != "" {
			t.row(m.Name, m.URL, "-", "-", "-", note)
		} else {
			t.row(m.Name, m.URL, map[bool]string{true: "alive", false: "gone"}[m.Alive], m.Links, m.Inputs, note)
		}
	}
	return t.end()
}

// troubleOf sums up another member's status.
func troubleOf(r view.Status) string {
	if at := slices.IndexFunc(r.Outputs, func(o view.OutputStatus) bool { return o.Failure != "" }); at >= 0 {
		return fmt.Sprintf("its output %s is failing: %s", r.Outputs[at].Name, r.Outputs[at].Failure)
	} else if !r.Fine() {
		return "not all is well; run `rollcall status` there"
	}
	return ""
}
