package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CallReadings is the name of the call that takes a list of [revise.Window], and is answered with the readings in them.
const CallReadings = "window-readings"

const (
	// maxWindows keeps a request within the size that the API takes.
	maxWindows = 100
	// maxReadings bounds an answer. A caller finds out from the runs how much it asks for.
	maxReadings = 200_000
)

// Readings returns the other stores' readings in some windows, in no order. It fails unless every store answers.
func (s Stores) Readings(ctx context.Context, windows []revise.Window) ([]*sdk.Reading, error) {
	const requireAll = true
	stores := s.find(ctx, requireAll)
	var readings []*sdk.Reading
	for chunk := range slices.Chunk(windows, maxWindows) {
		answers := peer.AskStores(ctx, stores, peer.Question[readinglog.Page]{
			Name:     CallReadings,
			Request:  chunk,
			ReadCopy: func(dir string) (readinglog.Page, error) { return ReadReadings(dir, chunk) },
		})
		if err := checkAllAnswered(stores); err != nil {
			return nil, err
		}
		for _, answer := range answers {
			err := answer.Value.Each(func(record sdk.Record) error {
				if reading, ok := record.(*sdk.Reading); ok {
					readings = append(readings, reading)
				}
				return nil
			})
			if err != nil {
				return nil, fmt.Errorf("the readings that %s has sent: %w", answer.Store.Member, err)
			}
		}
	}
	return readings, nil
}

// AnswerReadings answers [CallReadings] from an agent's own store.
func AnswerReadings(s *store.Store, windows []revise.Window) (readinglog.Page, error) {
	// The ledger has the readings that wait for the disk, so the member that asks expects them.
	if err := s.Readings.Flush(); err != nil {
		return readinglog.Page{}, err
	}
	return packReadings(s.QueryReadings, windows)
}

// ReadReadings answers [CallReadings] from the copy of a store in a folder.
func ReadReadings(dir string, windows []revise.Window) (readinglog.Page, error) {
	reader, err := store.OpenReader(dir)
	if err != nil {
		return readinglog.Page{}, err
	}
	defer reader.Close()
	page, err := packReadings(reader.Readings.Query, windows)
	return page, cmp.Or(err, reader.Damage())
}

func packReadings(query revise.QueryFunc, windows []revise.Window) (readinglog.Page, error) {
	var page readinglog.PageWriter
	err := revise.ReadWindows(query, windows, func(reading *sdk.Reading) error {
		if page.Records == maxReadings {
			return fmt.Errorf("the period has more than %d readings", maxReadings)
		}
		page.Add(reading)
		return nil
	})
	if err != nil {
		return readinglog.Page{}, err
	}
	return page.Finish()
}
