// Package view computes what commands, the console and its API show, from the
// store and from what only a running agent knows.
package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/api"
	"github.com/rollcall-agent/rollcall/agent/internal/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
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
	return Local{Settings: func() config.Agent { return agent }, Live: api.Client{DataDir: agent.DataDir}.Status,
		Billing: func() (config.Billing, error) {
			billing, mistakes := config.LoadBilling(pipeline)
			if len(mistakes) > 0 {
				return config.Billing{}, mistakes
			}
			return billing, nil
		}}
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

// Gaps returns completeness, and each gap with its reason.
func (a Local) Gaps(ctx context.Context, f Query) (found gaps.Report, err error) {
	asked, err := a.question(f)
	if err != nil {
		return found, err
	}
	agent := a.agentState(ctx)
	q := asked.gaps()
	q.FromFirst = f.From == ""
	err = a.inLedger(func(reader *store.Reader, l *ledger.Ledger, prospects *backfill.Prospects) error {
		names, err := namesIn(reader, l, f.Selection, f.Points)
		if err = cmp.Or(err, names.check(f.Selection, f.Points)); err != nil {
			return err
		}
		// With no period, the records are asked about, and they end where the agent stopped.
		q.Overdue = agent.overdue(reader, q.Now, f.Period != Period{})
		whole, err := gaps.Compute(l, prospects, q)
		if err == nil {
			found = whole
		}
		return err
	})
	return found, err
}

func (q Question) gaps() gaps.Query {
	selects := q.Matcher()
	return gaps.Query{From: q.From, To: q.To, Now: q.Now, Point: config.Select(q.Points...).Match,
		Device: func(k ledger.Key) bool { return selects(&sdk.Source{Input: k.Input, Device: k.Device}) }}
}

func (a Local) inLedger(use func(*store.Reader, *ledger.Ledger, *backfill.Prospects) error) error {
	settings := a.Settings().Backfill
	return a.Read(func(reader *store.Reader) error {
		prospects := &backfill.Prospects{Window: settings.Window, MaxAttempts: settings.MaxAttempts}
		if err := prospects.Load(reader); err != nil {
			return err
		}
		return reader.Ledger(func(l *ledger.Ledger) error { return use(reader, l, prospects) })
	})
}

func wrong(format string, args ...any) error {
	return api.WrongCall(fmt.Errorf(format, args...).Error())
}
