package engine

import (
	"context"
	"io"
	"log/slog"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Sources returns the devices of a pipeline as its input plugins describe them. It starts no
// other plugin, and touches no device. Its error is [config.Mistakes].
func Sources(path string) ([]*sdk.Source, error) {
	log := slog.New(slog.DiscardHandler)
	e := &Engine{path: path, stdout: io.Discard, log: log, host: host.New(config.Plugins{}, log)}
	defer e.Close()
	l := e.newLoader(&Pipeline{})
	l.Config, l.mistakes = config.LoadInputs(path, l.catalog)
	if len(l.mistakes) == 0 {
		l.hideSecrets()
		l.loadInputs()
	}
	if len(l.mistakes) > 0 {
		return nil, l.mistakes.Sorted()
	}
	return l.sources(), nil
}

// Sources returns every device of the running pipeline. In a fleet, the store's roll has only this member's share.
func (s *service) Sources(context.Context, struct{}, api.Tell) ([]*sdk.Source, error) {
	return s.current().sources(), nil
}
