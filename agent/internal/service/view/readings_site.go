package view

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CallNames is the name of the call by which a query learns what a store knows of its names.
const CallNames = "names"

// StoredNames is the answer to [CallNames].
type StoredNames struct {
	Names       Names
	Corrections correction.List
	// Notices are about corrections that cannot be read.
	Notices []string
}

// StoredNames answers [CallNames]. It leaves damage to the pages, which give what is whole before they tell of it.
func (f Folder) StoredNames(_ context.Context, request PartRequest) (StoredNames, error) {
	reader, err := f.openReader()
	if err != nil {
		return StoredNames{}, err
	}
	defer reader.Close()

	var found StoredNames
	notify := func(notice string) { found.Notices = append(found.Notices, notice) }
	found.Corrections, err = loadCorrections(f, reader, Query{Selection: request.Selection}, notify)
	if err != nil {
		return StoredNames{}, err
	}
	found.Names, err = storedNames(reader, request.Selection, request.Points)
	return found, err
}

// OpenReadings checks a query's period and names, for the readings of all stores. It calls notify with each sentence
// that the user should read beside the records. The caller must close the result, and ctx must last until then.
func (s Site) OpenReadings(ctx context.Context, query ReadingQuery, notify func(string)) (*Readings, error) {
	zone := s.Folder.Settings().Timezone
	filter, err := newReadingFilter(query, zone)
	if err != nil {
		return nil, err
	}
	others := s.findStores(ctx)
	if len(others.List()) == 0 {
		readings, err := OpenLocalReadings(s.Folder, query, notify)
		if err != nil {
			return nil, err
		}
		readings.others = others
		return readings, nil
	}

	corrections, err := s.checkNamesInAll(ctx, others, query.Query, notify)
	if err != nil {
		return nil, withUnreachable(err, others.Unreachable())
	}
	filter.selectDevices(query.Selection, corrections)
	source := &siteReadings{readingFilter: filter, stores: s.newPagedStores(others)}
	source.sources = func() ([]*sdk.Source, error) { return s.Folder.Sources(ctx) }
	source.lostSlots = sync.OnceValues(func() (lostSlots, error) { return s.findLostSlots(ctx, others, query.Query, filter.query) })
	request := PageRequest{
		Selection: withEarlierNames(query.Selection, corrections),
		From:      filter.query.From.UTC(),
		To:        filter.query.To.UTC(),
	}
	source.stream = func(from *pagedStore) merge.Stream {
		return source.stores.stream(ctx, from, pageCall{name: CallReadingPage, answer: Folder.ReadingPage}, request)
	}

	readings := newReadings(source, filter, corrections, zone)
	readings.others = others
	return readings, nil
}

// checkNamesInAll refuses a name that no store knows. It returns the corrections of all stores.
func (s Site) checkNamesInAll(
	ctx context.Context, others *peer.Stores, query Query, notify func(string),
) (correction.List, error) {
	request := PartRequest{Selection: query.Selection, Points: query.Points}
	found, err := s.namesInAll(ctx, others, request)
	if err != nil {
		return nil, err
	}
	// The points of a renamed device may be known only under its earlier name.
	request.Selection = withEarlierNames(query.Selection, found.Corrections)
	if len(query.Points) > 0 && len(request.Devices) > len(query.Devices) {
		found, err = s.namesInAll(ctx, others, request)
		if err != nil {
			return nil, err
		}
	}

	for _, notice := range slices.Concat(found.Notices, renameNotices(query.Selection, found.Corrections)) {
		notify(notice)
	}
	names := found.Names.withNewNames(query.Selection, found.Corrections)
	return found.Corrections, names.check(query.Selection, query.Points)
}

// namesInAll keeps only the notices of the folder's own store. Every member has every correction.
func (s Site) namesInAll(ctx context.Context, others *peer.Stores, request PartRequest) (StoredNames, error) {
	all, err := s.Folder.StoredNames(ctx, request)
	if err != nil {
		return StoredNames{}, err
	}
	for _, answer := range peer.AskStores(ctx, others, newQuestion(ctx, s.Folder, CallNames, request, Folder.StoredNames)) {
		all.Names = all.Names.with(answer.Value.Names)
		all.Corrections = all.Corrections.With(answer.Value.Corrections)
	}
	return all, nil
}

// siteReadings is the [readingSource] of several stores.
type siteReadings struct {
	readingFilter
	stores    *pagedStores
	stream    func(*pagedStore) merge.Stream
	sources   func() ([]*sdk.Source, error)
	lostSlots func() (lostSlots, error)

	// emptySlots counts the slots of outages that have no reading, as of the last pass. lostUntil is the end of the last
	// outage of lost data among them.
	emptySlots int64
	lostUntil  time.Time
}

func (r *siteReadings) each(use func(sdk.Record) error) (ReadingCounts, error) {
	// An outage is given at its start, but where it ends depends on the records after that. So it takes a pass of its own.
	var outages []*sdk.Outage
	if r.outages {
		err := r.pass(func(sdk.Record) error { return nil }, func(outage sdk.Outage) { outages = append(outages, &outage) })
		if err != nil {
			return ReadingCounts{}, err
		}
		slices.SortFunc(outages, func(a, b *sdk.Outage) int { return merge.KeyOf(a).Compare(merge.KeyOf(b)) })
	}

	var counts ReadingCounts
	giveOutagesBefore := func(reading sdk.Record) error {
		for len(outages) > 0 && (reading == nil || merge.KeyOf(outages[0]).Compare(merge.KeyOf(reading)) < 0) {
			if err := r.give(outages[0], &counts, use); err != nil {
				return err
			}
			outages = outages[1:]
		}
		return nil
	}
	onReading := func(reading sdk.Record) error {
		if err := giveOutagesBefore(reading); err != nil {
			return err
		}
		return r.give(reading, &counts, use)
	}
	onOutage := func(sdk.Outage) {
		if !r.outages {
			counts.Hidden++
		}
	}
	if err := r.pass(onReading, onOutage); err != nil {
		return counts, err
	}
	err := giveOutagesBefore(nil)
	return counts, err
}

// pass goes through all stores once. It gives the selected readings in order, and the outages in no order.
func (r *siteReadings) pass(onReading func(sdk.Record) error, onOutage func(sdk.Outage)) error {
	r.emptySlots = 0
	r.lostUntil = time.Time{}
	outages := merge.NewOutages(r.query.From, r.query.To, func(part merge.Part) {
		r.emptySlots += part.Empty
		if part.Quality == sdk.BadDataLost && part.Empty > 0 && part.To.After(r.lostUntil) {
			r.lostUntil = part.To
		}
		onOutage(part.Outage)
	})

	var streams []merge.Stream
	for _, from := range r.stores.all {
		streams = append(streams, r.stream(from))
	}
	err := merge.Sorted(streams, func(records []sdk.Record) error {
		records = r.narrowAll(merge.Slot(records))
		if len(records) == 0 {
			return nil
		}
		outages.Add(records)
		for _, record := range records {
			if record.Kind() != sdk.KindReading {
				continue
			}
			if err := onReading(record); err != nil {
				return err
			}
		}
		return nil
	})
	outages.Close()
	return err
}

func (r *siteReadings) narrowAll(records []sdk.Record) []sdk.Record {
	selected := records[:0]
	for _, record := range records {
		if narrowed, ok := r.narrow(record); ok {
			selected = append(selected, narrowed)
		}
	}
	return selected
}

func (r *siteReadings) damage() error { return r.stores.damage() }

func (r *siteReadings) pipeline() ([]*sdk.Source, error) { return r.sources() }

func (r *siteReadings) outageSlots() (int64, error) { return r.emptySlots, nil }

func (r *siteReadings) close() { r.stores.close() }
