package cli

import (
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// selectStored checks the names of a query, and follows the store's renames. Lost
// corrections do not stop it, since it gives readings as they were stored.
func (s *session) selectStored(reader *store.Reader, q api.Selection, points []string) (view.StoredSelection, error) {
	var corrections correction.List
	if len(q.Devices) > 0 {
		var err error
		corrections, err = correction.Load(reader)
		if _, lost := errors.AsType[correction.Lost](err); lost {
			fmt.Fprintln(s.stderr, "Some corrections are lost, so readings under an earlier name may be left out; see `rollcall correct list`.")
		} else if err != nil {
			return view.StoredSelection{}, err
		}
	}
	for _, notice := range view.RenameNotices(q, corrections) {
		fmt.Fprintln(s.stderr, printable(notice))
	}
	return view.SelectStored(reader, q, points, corrections)
}
