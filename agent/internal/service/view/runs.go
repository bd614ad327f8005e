package view

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// Runs answers the questions about the runs of streams. A stream belongs to one agent, so no peer is asked. If the
// store is damaged, a method with a pointer result can return both a result and an error.
type Runs struct {
	Folder Folder
}

// withRuns calls use with the stored runs, of one input or of all, oldest first.
func withRuns[T any](folder Folder, input string, use func(*store.Reader, []*store.Run) (T, error)) (T, error) {
	return readResult(folder, func(reader *store.Reader) (T, error) {
		runs, err := storedRuns(reader, input)
		if err != nil {
			var none T
			return none, err
		}
		return use(reader, runs)
	})
}

// storedRuns returns the runs of one input or, with no name, of all, oldest first.
func storedRuns(reader *store.Reader, input string) ([]*store.Run, error) {
	runs, err := reader.Events.Runs()
	if err != nil || input == "" {
		return runs, err
	}
	return filterRuns(runs, func(run *store.Run) bool { return run.Input == input }), nil
}

func filterRuns(runs []*store.Run, keep func(*store.Run) bool) []*store.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run *store.Run) bool { return !keep(run) })
}

// RunQuery names one run.
type RunQuery struct {
	// Input is the stream, and can be empty while the id is unique.
	Input string
	ID    string
	// Exact is for programs, which give the whole id. People give the start of one, or none for the latest run.
	Exact bool
}

// Find returns the run that the query names.
func (q RunQuery) Find(runs []*store.Run) (*store.Run, error) {
	if q.Exact {
		return findRunByID(runs, q.ID)
	}
	return findRunByPrefix(runs, q.ID)
}

func findRunByID(runs []*store.Run, id string) (*store.Run, error) {
	found := filterRuns(runs, func(run *store.Run) bool { return run.ID == id })
	switch len(found) {
	case 0:
		return nil, api.NotFound(fmt.Sprintf("there is no run %q", id))
	case 1:
		return found[0], nil
	}
	return nil, api.WrongCall("several streams have that run; name one with input")
}

func findRunByPrefix(runs []*store.Run, prefix string) (*store.Run, error) {
	found := filterRuns(runs, func(run *store.Run) bool { return strings.HasPrefix(run.ID, strings.ToUpper(prefix)) })
	switch {
	case len(runs) == 0:
		return nil, api.WrongCall("no run is stored yet, or none of the stream that --input names; `rollcall stream runs` lists them")
	case len(found) == 0:
		return nil, api.WrongCallf("no run's id starts with %q; `rollcall stream runs` lists them", prefix)
	case slices.ContainsFunc(found, func(run *store.Run) bool { return run.Input != found[0].Input }):
		return nil, api.WrongCall("there are runs of several streams; name one with --input")
	case prefix != "" && len(found) > 1:
		return nil, api.WrongCallf("%d runs start with %q; give more of the id", len(found), prefix)
	}
	return found[len(found)-1], nil
}

// RunListQuery selects the runs that began in a period.
type RunListQuery struct {
	Input string
	Period
	// Page, unless it is nil, puts the latest first and selects some of them.
	Page *Page
}

// Page is a part of a list.
type Page struct {
	Offset int
	Limit  int
}

// RunList is the answer to a [RunListQuery].
type RunList struct {
	// Total counts the stream's runs, whatever the period and the page.
	Total int
	Runs  []*inspection.Run
}

// Entries returns the runs as JSON lists them.
func (l RunList) Entries() []map[string]any {
	entries := []map[string]any{}
	for _, run := range l.Runs {
		entries = append(entries, run.Entry())
	}
	return entries
}

// MarshalJSON implements [json.Marshaler].
func (l RunList) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"total": l.Total, "runs": l.Entries()})
}

// List returns runs with their verdicts.
func (r Runs) List(_ context.Context, query RunListQuery) (*RunList, error) {
	return withRuns(r.Folder, query.Input, func(reader *store.Reader, runs []*store.Run) (*RunList, error) {
		from, to, err := query.Resolve(time.Now(), r.Folder.Settings().Timezone)
		if err != nil {
			return nil, err
		}
		selected := filterRuns(runs, func(run *store.Run) bool {
			return !run.Started.Before(from) && run.Started.Before(to)
		})
		if query.Page != nil {
			slices.Reverse(selected)
			selected = page(selected, query.Page.Offset, query.Page.Limit)
		}

		list := &RunList{Total: len(runs)}
		for _, stored := range selected {
			run, err := inspection.Load(reader, stored)
			if err != nil {
				return nil, err
			}
			list.Runs = append(list.Runs, run)
		}
		return list, nil
	})
}

// RunIDs lists the ids of runs, the latest first.
type RunIDs struct {
	Runs []string `json:"runs"`
}

// IDs returns the ids of one input's runs, or of all.
func (r Runs) IDs(_ context.Context, input string) (RunIDs, error) {
	return withRuns(r.Folder, input, func(_ *store.Reader, runs []*store.Run) (RunIDs, error) {
		ids := []string{}
		for _, run := range slices.Backward(runs) {
			ids = append(ids, run.ID)
		}
		return RunIDs{Runs: ids}, nil
	})
}

// Run is a run with its verdict. Its JSON has what a page needs to draw it too.
type Run struct {
	*inspection.Run
}

// MarshalJSON implements [json.Marshaler].
func (r Run) MarshalJSON() ([]byte, error) {
	detail := r.Detail()
	detail["site"] = r.Site
	detail["axis"] = NewAxis(r.Shape)
	detail["extent"] = r.Extent
	return json.Marshal(detail)
}

// Show returns one run.
func (r Runs) Show(_ context.Context, query RunQuery) (*Run, error) {
	return withRuns(r.Folder, query.Input, func(reader *store.Reader, runs []*store.Run) (*Run, error) {
		run, err := loadRun(reader, runs, query)
		if err != nil {
			return nil, err
		}
		return &Run{Run: run}, nil
	})
}

func loadRun(reader *store.Reader, runs []*store.Run, query RunQuery) (*inspection.Run, error) {
	stored, err := query.Find(runs)
	if err != nil {
		return nil, err
	}
	return inspection.Load(reader, stored)
}
