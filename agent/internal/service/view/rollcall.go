package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The limits of a roll call.
const (
	MinColumns = 2
	MaxColumns = 500
	MaxDevices = 10_000
)

// RollQuery asks for one page of the roll call. The period is by default the last hour.
type RollQuery struct {
	Query
	// Search has words that must each occur in a device's name, its input or the value of one of its tags.
	Search string
	// Tags are those that a device must have.
	Tags map[string]string
	// Columns is the most columns that the period is divided into.
	Columns int
	Offset  int
	Limit   int
}

// RollCall is a grid of devices by time. Devices is one page, and the other fields cover every device that matches.
type RollCall struct {
	// From and To are the period, widened to whole columns.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	completeness.Count
	// Uncounted is the number of slots in the times when nothing is expected of a device, such as before it was added.
	Uncounted int64                `json:"uncounted"`
	Columns   []completeness.Count `json:"columns"`
	Total     int                  `json:"total"`
	// Now counts the devices by the quality of their last slot.
	Now map[sdk.Quality]int `json:"now"`
	// Tags has the values to filter by, of all of the pipeline's devices.
	Tags    map[string][]string `json:"tags"`
	Devices []RollRow           `json:"devices"`
	// Unreachable lists the members that did not answer, whose slots are missing here.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// RollRow is one device of the roll call.
type RollRow struct {
	Site string `json:"site"`
	DeviceStatus
	Tags map[string]string `json:"tags,omitempty"`
	completeness.Count
	Spans []Span `json:"spans"`
}

// RollCall returns the pipeline's devices that match, worst first. A device of a
// member that cannot be reached has no quality.
func (s Site) RollCall(ctx context.Context, query RollQuery) (RollCall, error) {
	now := time.Now()
	grid, err := query.grid(now, s.Folder.Settings().Timezone)
	if err != nil {
		return RollCall{}, err
	}
	sources, err := s.Folder.Sources(ctx)
	if err != nil {
		return RollCall{}, err
	}

	roster := s.Peers.Roster()
	request := PartRequest{Selection: query.Selection, From: grid.start(), To: grid.end(), Now: now}
	var statuses map[string]Status
	var wg sync.WaitGroup
	wg.Go(func() { statuses, _ = s.askStatuses(ctx, roster) })
	peers := s.gatherTracks(ctx, s.findStores(ctx), request)
	wg.Wait()
	agent := s.Folder.askAgent(ctx)

	job := rollCallJob{
		query:       query,
		grid:        grid,
		now:         now,
		sources:     sources,
		self:        roster.Self,
		demoted:     deviceSet(agent.Demoted),
		peerDevices: mergeDevices(statuses),
	}
	var roll RollCall
	err = s.Folder.Read(func(reader *store.Reader) error {
		counter, err := s.Folder.newSlotCounter(ctx, agent, reader, request, peers)
		if err != nil {
			return err
		}
		return reader.Readings.Ledger(func(l *ledger.Ledger) error {
			var err error
			roll, err = job.run(ctx, l, counter)
			return err
		})
	})
	roll.Unreachable = peers.unreachable
	return roll, err
}

// rollCallJob is a roll call for which the agent and its peers have been asked.
type rollCallJob struct {
	query       RollQuery
	grid        grid
	now         time.Time
	sources     []*sdk.Source
	self        string
	demoted     map[api.Device]bool
	peerDevices map[api.Device]DeviceStatus
}

func (j rollCallJob) run(ctx context.Context, l *ledger.Ledger, counter *slotCounter) (RollCall, error) {
	findSlots, err := counter.finder(l)
	if err != nil {
		return RollCall{}, err
	}
	roll := RollCall{
		From:    j.grid.start(),
		To:      j.grid.end(),
		Columns: make([]completeness.Count, j.grid.columns),
		Now:     map[sdk.Quality]int{},
		Tags:    tagValues(j.sources),
		Devices: []RollRow{},
	}

	matches := j.query.matcher()
	for _, source := range j.sources {
		if !matches(source) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return RollCall{}, err
		}
		status, err := j.deviceStatus(l, source)
		if err != nil {
			return RollCall{}, err
		}
		slots, err := findSlots(counter.query.Corrections.NameAt(ledger.KeyOf(source), j.now))
		if err != nil {
			return RollCall{}, err
		}
		roll.addDevice(source, status, slots, j.grid)

		// Rows that can no longer be on the page are dropped as it goes, since their spans take memory.
		if pageEnd := min(j.query.Offset, len(j.sources)) + j.query.Limit; len(roll.Devices) > 2*pageEnd {
			slices.SortFunc(roll.Devices, worstFirst)
			roll.Devices = roll.Devices[:pageEnd]
		}
	}

	slices.SortFunc(roll.Devices, worstFirst)
	roll.Devices = page(roll.Devices, j.query.Offset, j.query.Limit)
	return roll, nil
}

// deviceStatus returns how a device stands with the member that polls it.
func (j rollCallJob) deviceStatus(l *ledger.Ledger, source *sdk.Source) (DeviceStatus, error) {
	state, err := l.State(ledger.KeyOf(source), j.now)
	if err != nil {
		return DeviceStatus{}, err
	}
	name := api.DeviceOf(source)
	remote, hasRemote := j.peerDevices[name]
	if state == nil {
		remote.Device = name
		return remote, nil
	}

	local := statusOf(*state)
	local.Member = j.self
	local.Demoted = j.demoted[name]
	if hasRemote && remote.isPreferredTo(local) {
		return remote, nil
	}
	return local, nil
}

func (r *RollCall) addDevice(source *sdk.Source, status DeviceStatus, slots *completeness.Slots, grid grid) {
	row := RollRow{Site: source.Site, Tags: source.Tags, DeviceStatus: status}
	row.Count, row.Spans = grid.layOut(slots, r.Columns)
	if row.Quality != 0 {
		r.Now[row.Quality]++
	}
	r.Uncounted += slots.Uncounted(r.From, r.To)
	r.Add(row.Count)
	r.Total++
	r.Devices = append(r.Devices, row)
}

func page[T any](items []T, offset, limit int) []T {
	items = items[min(offset, len(items)):]
	return items[:min(limit, len(items))]
}

// worstFirst orders devices by how they stand now, and then by their completeness.
func worstFirst(a, b RollRow) int {
	return cmp.Or(
		cmp.Compare(severityOf(b.Quality), severityOf(a.Quality)),
		cmp.Compare(goodShare(a.Count), goodShare(b.Count)),
		cmp.Compare(a.Site, b.Site),
		cmp.Compare(a.Input, b.Input),
		cmp.Compare(a.Device.Device, b.Device.Device),
	)
}

func severityOf(quality sdk.Quality) int {
	switch {
	case quality.IsBad():
		return 2
	case quality.IsUncertain():
		return 1
	}
	return 0
}

// goodShare is 1 for a device of which nothing is expected, since nothing is missing.
func goodShare(count completeness.Count) float64 {
	if share, ok := count.Share(); ok {
		return share
	}
	return 1
}

func (q RollQuery) grid(now time.Time, zone *time.Location) (grid, error) {
	if q.Columns < MinColumns || q.Columns > MaxColumns || q.Limit < 0 || q.Limit > MaxDevices || q.Offset < 0 {
		return grid{}, api.WrongCallf("columns must be from %d to %d, limit from 0 to %d, and offset 0 or more",
			MinColumns, MaxColumns, MaxDevices)
	}
	from, to, err := q.resolveBounded(now, zone)
	if err != nil {
		return grid{}, err
	}
	return newGrid(from, to, q.Columns), nil
}

func (q RollQuery) matcher() func(*sdk.Source) bool {
	selects := q.Matcher()
	words := strings.Fields(strings.ToLower(q.Search))
	return func(source *sdk.Source) bool {
		for name, value := range q.Tags {
			if source.Tags[name] != value {
				return false
			}
		}
		return containsWords(source, words) && selects(source)
	}
}

// containsWords reports whether each of the lower-case words is in a device's name, its input or a tag's value.
func containsWords(source *sdk.Source, words []string) bool {
	if len(words) == 0 {
		return true
	}
	fields := slices.AppendSeq([]string{source.Input, source.Device}, maps.Values(source.Tags))
	text := strings.ToLower(strings.Join(fields, " "))
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
