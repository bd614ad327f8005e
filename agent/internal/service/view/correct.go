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

// Corrector checks corrections against the pipeline and all that is stored, and records them. One value serves one
// correction.
type Corrector struct {
	Site     Site
	Pipeline []*sdk.Source

	// unreachable names the members that did not answer the check, and are not waited for again.
	unreachable peer.Unreachable
}

// Check returns the correction that a request asks for, with its id.
func (c *Corrector) Check(ctx context.Context, request correction.Request, now time.Time) (correction.Receipt, error) {
	made, err := c.parse(request, now)
	if err != nil {
		return correction.Receipt{}, err
	}
	evidence, err := c.gatherEvidence(ctx, &made)
	if err != nil {
		return correction.Receipt{}, err
	}

	made.ID = evidence.Earlier.NewID()
	receipt, err := correction.Check(made, evidence, request.Force)
	if _, ok := errors.AsType[correction.Improbable](err); ok {
		return correction.Receipt{}, fmt.Errorf("%w. %w", err, api.WrongCall("If it is right as it is, add --force"))
	}
	if err != nil {
		return correction.Receipt{}, api.WrongCall(err.Error())
	}
	return receipt, nil
}

func (c *Corrector) parse(request correction.Request, now time.Time) (correction.Correction, error) {
	period, err := c.Site.Folder.withDayStart(Period{From: request.From, To: request.To})
	if err != nil {
		return correction.Correction{}, err
	}
	request.From = period.From
	request.To = period.To

	settings := c.Site.Folder.Settings()
	made, err := request.Parse(now, func(flag, typed string) (time.Time, error) {
		return parseTime(flag, typed, now, settings.Timezone)
	})
	if err != nil {
		return correction.Correction{}, api.WrongCall(err.Error())
	}
	made.Site = settings.Site
	return made, nil
}

// CheckUndo returns the correction that a request names, as undone.
func (c *Corrector) CheckUndo(
	ctx context.Context, request correction.UndoRequest, now time.Time,
) (correction.Receipt, error) {
	found, err := c.Site.Corrections(ctx)
	c.unreachable = found.Unreachable
	// A correction that was lost to damage can be undone too, which is how the user acknowledges the loss.
	lost, isLost := errors.AsType[correction.Lost](err)
	if err != nil && !isLost {
		return correction.Receipt{}, err
	}

	undone, err := found.Corrections.With(correction.List(lost)).Undo(request, now)
	if err != nil {
		return correction.Receipt{}, withUnreachable(api.WrongCall(err.Error()), found.Unreachable)
	}
	return correction.Receipt{Correction: undone, Notices: undoNotices(undone, found.Corrections)}, nil
}

// undoNotices warns, when a rename is undone, about each later correction that was made under the new name.
func undoNotices(undone correction.Correction, all correction.List) []string {
	if undone.Kind != correction.Rename {
		return nil
	}
	var notices []string
	names := all.Names()
	for _, later := range all.Standing() {
		usedNewName := later.Device == undone.NewName && names.Of(later) == names.Of(undone)
		if usedNewName && later.Recorded.After(undone.Recorded) {
			notices = append(notices, fmt.Sprintf(
				"The correction %s was made under the name %s, and no longer applies to the readings of %s.",
				later.ID, later.Device, undone.Device))
		}
	}
	return notices
}

// Record stores a correction or an undo that has been checked, here and on every other member
// that answers. It returns the receipt only if it is on this member's disk.
func (c *Corrector) Record(ctx context.Context, receipt correction.Receipt) (correction.Receipt, error) {
	if err := correction.Keep(c.Site.Folder.Store, correction.List{receipt.Correction}); err != nil {
		return correction.Receipt{}, err
	}

	roster := c.Site.Peers.Roster()
	asked := slices.DeleteFunc(roster.Others(), func(member peer.Peer) bool { return c.unreachable.Has(member.Name) })
	kept, failed := peer.AskEach[struct{}](ctx, c.Site.Peers, asked, CallKeepCorrection, receipt.Correction)
	for _, member := range roster.Others() {
		if reason, absent := absenceOf(member, slices.Concat(failed, c.unreachable)); absent {
			receipt.Notices = append(receipt.Notices, fmt.Sprintf(
				"The member %s will fetch this when it can, and has no copy until then: %s", member.Name, reason))
		}
	}
	if len(kept) == 0 && !roster.IsEmpty() {
		receipt.Notices = append(receipt.Notices,
			"Only this member has this so far. It is lost if this disk is lost before another member has fetched it.")
	}
	return receipt, nil
}

// gatherEvidence returns what is known of a correction's device. It sets the
// correction's site to the device's, which in an old store may be another.
func (c *Corrector) gatherEvidence(ctx context.Context, made *correction.Correction) (correction.Evidence, error) {
	request := partRequestFor(*made)
	peers := c.Site.gatherExcerpts(ctx, c.Site.findStores(ctx), request)
	c.unreachable = peers.unreachable
	if err := checkQuorum(*made, c.Site.Peers.Roster(), c.unreachable); err != nil {
		return correction.Evidence{}, err
	}
	stored, err := readResult(c.Site.Folder, func(reader *store.Reader) (storedFacts, error) {
		return c.readFacts(ctx, reader, *made, request, peers)
	})
	if err != nil {
		return correction.Evidence{}, err
	}

	if stored.points[made.Key()] == nil {
		for _, key := range slices.SortedFunc(maps.Keys(stored.points), ledger.Key.Compare) {
			if key.Device == made.Device {
				made.Site = key.Site
			}
		}
	}
	successor := made.Key()
	successor.Device = made.NewName
	evidence := correction.Evidence{
		Earlier:   stored.corrections,
		Zone:      c.Site.Folder.Settings().Timezone,
		Device:    c.describeDevice(made.Key(), stored.points),
		Successor: c.describeDevice(successor, stored.points),
	}
	for _, absent := range c.unreachable {
		evidence.AbsentSources = append(evidence.AbsentSources, describeAbsentReadings(absent, evidence.Zone))
	}
	return evidence, c.checkDeviceIsKnown(*made, evidence, stored.names)
}

// storedFacts is what the members' stores say about the devices of a correction.
type storedFacts struct {
	corrections correction.List
	names       Names
	points      map[ledger.Key][]correction.Point
}

func (c *Corrector) readFacts(
	ctx context.Context, reader *store.Reader, made correction.Correction, request PartRequest, peers Part,
) (storedFacts, error) {
	corrections, err := correction.Load(reader)
	if err != nil {
		return storedFacts{}, err
	}
	names, err := storedNames(reader, request.Selection, nil)
	if err != nil {
		return storedFacts{}, err
	}
	facts := storedFacts{corrections: corrections.With(peers.Corrections), names: names.with(peers.Names)}

	reportRequest := request.reportRequest()
	reportRequest.Corrections = facts.corrections
	reportRequest.Present = c.Pipeline
	reportRequest.Others = peers.Excerpts
	facts.points, err = report.Inspect(ctx, reader, reportRequest, made)
	return facts, err
}

// partRequestFor selects a correction's devices, and the time in which its checks look for values.
func partRequestFor(made correction.Correction) PartRequest {
	request := PartRequest{
		Selection: selectExactly(made.Input, made.Device),
		From:      earliest.UTC(),
		To:        latest.UTC(),
		Now:       made.Recorded,
	}
	switch made.Kind {
	case correction.Scale, correction.Exclude:
		request.From = made.From
		request.To = made.To
	case correction.Exchange:
		request.From = made.At
		request.To = made.At.Add(time.Second)
	case correction.Rename:
		request.Devices = append(request.Devices, glob.QuoteMeta(made.NewName))
	}
	return request
}

// describeDevice adds what the pipeline says of a device to what is stored.
func (c *Corrector) describeDevice(key ledger.Key, stored map[ledger.Key][]correction.Point) correction.Device {
	device := correction.Device{Points: stored[key]}
	source := findSource(c.Pipeline, api.Device{Input: key.Input, Device: key.Device})
	if source == nil {
		return device
	}

	device.InPipeline = true
	for i, point := range source.Points {
		index := slices.IndexFunc(device.Points, func(p correction.Point) bool { return p.Name == point.Name })
		if index < 0 {
			index = len(device.Points)
			device.Points = append(device.Points, correction.Point{
				Name:    point.Name,
				Numeric: point.Type.Numeric(),
				Counter: point.Counter,
			})
		}
		device.Points[index].HasRatio = source.Meter.Point(i).Ratio != ""
	}
	return device
}

func (c *Corrector) checkDeviceIsKnown(made correction.Correction, evidence correction.Evidence, names Names) error {
	key := made.Key()
	present := evidence.Earlier.NameOf(key)
	isGone := len(evidence.Device.Points) == 0 || evidence.Earlier.Names().At(key, math.MaxInt64-1) != key
	if present != key && isGone {
		return api.WrongCallf("%s is now called %s; give that as --device", made.Device, present.Device)
	}
	if len(evidence.Device.Points) > 0 {
		return nil
	}

	for _, source := range c.Pipeline {
		names.Inputs = append(names.Inputs, source.Input)
		if source.Input == made.Input {
			names.Devices = append(names.Devices, source.Device)
		}
	}
	switch {
	case !slices.Contains(names.Inputs, made.Input):
		return api.WrongCallf("neither the store nor the pipeline has a polled input %q%s",
			made.Input, suggest.Hint(made.Input, names.Inputs))
	case !slices.Contains(names.Devices, made.Device):
		return api.WrongCallf("neither the store nor the pipeline has a device %q in %s%s",
			made.Device, made.Input, suggest.Hint(made.Device, names.Devices))
	case made.Kind != correction.Rename:
		return api.WrongCallf("%s has left the pipeline, and has no numeric reading to correct", made.Device)
	}
	return nil
}
