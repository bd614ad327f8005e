package alert

import (
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// aboutTheAgent are the alerts that each member of a fleet can have of its own, under one key.
var aboutTheAgent = []string{config.OutputFailing, config.DiskNearlyFull, config.StoreFailing, config.DataLost, config.PluginCrashing, config.ClockSuspect}

// Sign makes the alerts from now on say which member of a fleet has raised them.
func (b *Board) Sign(member string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.member = member
}

// placed returns a summary that tells its reader which machine to go to.
func (b *Board) placed(key Key, summary string) string {
	if b.member == "" || !slices.Contains(aboutTheAgent, key.Name) {
		return summary
	}
	prefix := "on " + b.member + ", "
	return prefix + strings.TrimPrefix(summary, prefix) // an alert that fires anew has it already
}
