package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/internal/heap"
)

func (s *session) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Collect until SIGINT or SIGTERM, then flush and exit; SIGHUP reloads",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			heap.Pace()
			ctx, stop := untilSignal()
			defer stop()
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			signal.Ignore(syscall.SIGPIPE) // a reader that has gone is one output's failure
			e, err := s.loadToWrite()
			if err != nil {
				return err
			}
			defer e.Close()
			return serve(ctx, e, hangups)
		},
	}
}

func (s *session) reloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the running agent read its pipeline again, as SIGHUP does, and say how it went",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, _, err := ask(cmd.Context(), s, service.Reload, struct{}{})
			switch {
			case err != nil:
				return err
			case s.json:
				err = s.printJSON(result)
			case len(result.Mistakes) > 0:
				fmt.Fprintln(s.stderr, "Nothing has changed, and the running pipeline goes on.")
			default:
				fmt.Fprintf(s.stdout, "Reloaded.\nDevices: %v.\nStreams: %v.\nOutputs: %v.\n", result.Devices, result.Streams, result.Outputs)
				for _, w := range result.Warnings {
					fmt.Fprintln(s.stdout, "Warning:", printable(w))
				}
			}
			if len(result.Mistakes) > 0 {
				return result.Mistakes
			}
			return err
		},
	}
}
