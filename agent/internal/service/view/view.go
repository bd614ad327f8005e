// Package view computes what commands, the console and its API show, from the
// store and from what only a running agent knows.
package view

import (
	"context"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Source is something to look at: one agent, or several as one.
type Source interface {
	Status(ctx context.Context) (Status, error)
	// Gaps can return an error beside a report, when it has passed over damage.
	Gaps(ctx context.Context, q Query) (gaps.Report, error)
	RollCall(ctx context.Context, q RollQuery) (RollCall, error)
	Report(ctx context.Context, q ReportQuery) (Report, error)
	// Device returns the trends and figures of a device of the pipeline.
	Device(ctx context.Context, source *sdk.Source, p Period) (Device, error)
	// Alerts returns up to so many of the latest alert events.
	Alerts(ctx context.Context, most int) (PastAlerts, error)
	// Corrections can return an error beside those that damage has left.
	Corrections(ctx context.Context) (Corrections, error)
}

// Query selects points and a period, as a command's flags do.
type Query struct {
	api.Selection
	Points []string
	Period
}

// Local is the [Source] of one data folder.
type Local struct {
	Settings func() config.Agent
	Billing  func() (config.Billing, error)
	// Live returns [api.ErrNotRunning] if no agent owns the folder.
	Live func(context.Context) (api.Status, error)
	// Present returns the devices as the pipeline has them now. It can be nil.
	Present func(context.Context) ([]*sdk.Source, error)
	// Store is set inside the agent.
	Store *store.Store
	// MostRows bounds a report, unless it is 0.
	MostRows int
}

// OfFolder looks at a pipeline's data folder from outside the agent.
func OfFolder(agent config.Agent, pipeline string) Local {
	return Local{
		Settings: func() config.Agent { return agent },
		Live:     api.Client{DataDir: agent.DataDir}.Status,
		Billing: func() (config.Billing, error) {
			billing, mistakes := config.LoadBilling(pipeline)
			if len(mistakes) > 0 {
				return config.Billing{}, mistakes
			}
			return billing, nil
		},
	}
}

func (a Local) open() (*store.Reader, error) {
	if a.Store != nil {
		return a.Store.Reader(), nil
	}
	return store.OpenReader(a.Settings().DataDir)
}

// Read calls use with the store. Damage that it passed over is an error.
func (a Local) Read(use func(*store.Reader) error) error {
	reader, err := a.open()
	if err != nil {
		return err
	}
	defer reader.Close()
	err = use(reader)
	if damage := reader.Damage(); damage != nil && (err == nil || err.Error() != damage.Error()) {
		return errors.Join(err, damage)
	}
	return err
}

func wrong(format string, args ...any) error {
	return api.WrongCall(fmt.Errorf(format, args...).Error())
}
