// Package agent is the rollcall program. It has no API: plugins are written
// against plugins/sdk.
package agent

import (
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli"
	"github.com/rollcall-agent/rollcall/internal/heap"
)

// Main runs the command line and exits.
func Main() {
	heap.Hurry()
	os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr))
}
