package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// Corrector checks corrections against the pipeline and all that is stored, and records them.
type Corrector struct {
	Local Local
	// Peers is nil without a fleet.
	Peers    peer.Group
	Pipeline []*sdk.Source
}

// Check returns the correction that a request asks for, with its id.
func (c Corrector) Check(ctx context.Context, q correction.Request, now time.Time) (correction.Receipt, error) {
	settings := c.Local.Settings()
	period, err := c.Local.byCalendar(Period{From: q.From, To: q.To})
	if err != nil {
		return correction.Receipt{}, err
	}
	q.From = period.From
	q.To = period.To
	made, err := q.Parse(now, func(flag, typed string) (time.Time, error) { return parseTime(flag, typed, now, settings.Timezone) })
	if err != nil {
		return correction.Receipt{}, wrong("%w", err)
	}
	made.Site = settings.Site
	evidence, err := c.evidence(ctx, &made)
	if err != nil {
		return correction.Receipt{}, err
	}
	made.ID = evidence.Earlier.NewID()
	receipt, err := correction.Check(made, evidence, q.Force)
	if _, isDoubt := errors.AsType[correction.Improbable](err); isDoubt {
		return correction.Receipt{}, fmt.Errorf("%w. %w", err, wrong("If it is right as it is, add --force"))
	}
	if err != nil {
		return correction.Receipt{}, wrong("%w", err)
	}
	return receipt, nil
}

// CheckUndo returns the correction that a request names, as undone.
func (c Corrector) CheckUndo(ctx context.Context, q correction.UndoRequest, now time.Time) (correction.Receipt, error) {
	var source Source = c.Local
	if c.Peers != nil {
		source = Fleet{Local: c.Local, Peers: c.Peers}
	}
	found, err := source.Corrections(ctx)
	// Undoing a correction that damage has taken is how its loss is acknowledged.
	lost, isLost := errors.AsType[correction.Lost](err)
	if err != nil && !isLost {
		return correction.Receipt{}, err
	}
	undone, err := found.Corrections.With(correction.List(lost)).Undo(q, now)
	if err != nil {
		return correction.Receipt{}, unless(wrong("%w", err), found.Unreachable)
	}
	receipt := correction.Receipt{Correction: undone}
	names := found.Corrections.Names()
	for _, later := range found.Corrections.Standing() {
		if undone.Kind == correction.Rename && later.Recorded.After(undone.Recorded) && later.Device == undone.NewName && names.Of(later) == names.Of(undone) {
			receipt.Notices = append(receipt.Notices, fmt.Sprintf("The correction %s was made under the name %s, and no longer applies to the readings of %s.",
				later.ID, later.Device, undone.Device))
		}
	}
	return receipt, nil
}

// Record stores a correction or an undo that has been checked, here and on every other member
// that answers. It returns the receipt only if it is on this member's disk.
func (c Corrector) Record(ctx context.Context, receipt correction.Receipt) (correction.Receipt, error) {
	if err := correction.Keep(c.Local.Store, correction.List{receipt.Correction}); err != nil {
		return correction.Receipt{}, err
	}
	if c.Peers != nil {
		receipt.Notices = append(receipt.Notices, Fleet{Local: c.Local, Peers: c.Peers}.handOut(ctx, receipt.Correction)...)
	}
	return receipt, nil
}

// evidence gathers what is known of a correction's device. It sets the site to the device's, which an old store may have had.
func (c Corrector) evidence(ctx context.Context, made *correction.Correction) (e correction.Evidence, err error) {
	asked := questionAbout(*made)
	var others Part
	if c.Peers != nil {
		members := Fleet{Local: c.Local, Peers: c.Peers}
		var absent peer.Unreachable
		others, absent = members.gather(ctx, CallExcerpts, asked)
		if err := members.checkQuorum(made.Kind, absent); err != nil {
			return e, err
		}
		for _, a := range absent {
			e.AbsentSources = append(e.AbsentSources, a.Member)
		}
	}
	var stored map[ledger.Key][]correction.Point
	var known Names
	err = c.Local.Read(func(reader *store.Reader) error {
		own, err := correction.Load(reader)
		if err != nil {
			return err
		}
		e.Earlier = own.With(others.Corrections)
		known, err = namesOf(reader, asked.Selection, nil)
		if err != nil {
			return err
		}
		request := asked.report()
		request.Corrections = e.Earlier
		request.Present = c.Pipeline
		request.Others = others.Excerpts
		stored, err = report.Inspect(ctx, reader, request, *made)
		return err
	})
	if err != nil {
		return e, err
	}
	if stored[made.Key()] == nil {
		for _, key := range slices.SortedFunc(maps.Keys(stored), ledger.Key.Compare) {
			if key.Device == made.Device {
				made.Site = key.Site
			}
		}
	}
	successor := made.Key()
	successor.Device = made.NewName
	e.Zone = c.Local.Settings().Timezone
	e.Device = c.device(made.Key(), stored)
	e.Successor = c.device(successor, stored)
	return e, c.checkKnown(*made, e, known.with(others.Names))
}

// questionAbout selects a correction's devices, and the time in which its checks look for values.
func questionAbout(c correction.Correction) Question {
	asked := Question{Now: c.Recorded, From: earliest.UTC(), To: latest.UTC()}
	asked.Inputs = []string{glob.QuoteMeta(c.Input)}
	asked.Devices = []string{glob.QuoteMeta(c.Device)}
	switch c.Kind {
	case correction.Scale, correction.Exclude:
		asked.From = c.From
		asked.To = c.To
	case correction.Exchange:
		asked.From = c.At
		asked.To = c.At.Add(time.Second)
	case correction.Rename:
		asked.Devices = append(asked.Devices, glob.QuoteMeta(c.NewName))
	}
	return asked
}

// device adds what the pipeline says of a device to what is stored.
func (c Corrector) device(key ledger.Key, stored map[ledger.Key][]correction.Point) correction.Device {
	d := correction.Device{Points: stored[key]}
	source := Find(c.Pipeline, api.Device{Input: key.Input, Device: key.Device})
	if source == nil {
		return d
	}
	d.InPipeline = true
	for i, p := range source.Points {
		at := slices.IndexFunc(d.Points, func(known correction.Point) bool { return known.Name == p.Name })
		if at < 0 {
			at = len(d.Points)
			d.Points = append(d.Points, correction.Point{Name: p.Name, Numeric: p.Type.Numeric(), Counter: p.Counter})
		}
		d.Points[at].HasRatio = source.Meter.Point(i).Ratio != ""
	}
	return d
}

func (c Corrector) checkKnown(made correction.Correction, e correction.Evidence, known Names) error {
	present := e.Earlier.NameOf(made.Key())
	isGone := len(e.Device.Points) == 0 || e.Earlier.Names().At(made.Key(), math.MaxInt64-1) != made.Key()
	if present != made.Key() && isGone {
		return wrong("%s is now called %s; give that as --device", made.Device, present.Device)
	}
	if len(e.Device.Points) > 0 {
		return nil
	}
	for _, source := range c.Pipeline {
		known.Inputs = append(known.Inputs, source.Input)
		if source.Input == made.Input {
			known.Devices = append(known.Devices, source.Device)
		}
	}
	switch {
	case !slices.Contains(known.Inputs, made.Input):
		return wrong("neither the store nor the pipeline has a polled input %q%s", made.Input, suggest.Hint(made.Input, known.Inputs))
	case !slices.Contains(known.Devices, made.Device):
		return wrong("neither the store nor the pipeline has a device %q in %s%s", made.Device, made.Input, suggest.Hint(made.Device, known.Devices))
	case made.Kind != correction.Rename:
		return wrong("%s has left the pipeline, and has no numeric reading to correct", made.Device)
	}
	return nil
}
