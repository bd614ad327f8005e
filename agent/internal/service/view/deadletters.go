package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// DeadLetterQuery asks for the records that outputs have refused.
type DeadLetterQuery struct {
	// Output is empty for all of them.
	Output string
	// MustExist makes it an error if the store does not know the output.
	MustExist bool
}

// DeadLetters is the answer to a [DeadLetterQuery].
type DeadLetters struct {
	// Letters has the oldest first.
	Letters []store.Refusal `json:"dead_letters"`
	// Dropped has the selected outputs that have refused more records than are listed.
	Dropped []DroppedLetters `json:"dropped,omitempty"`
}

// DroppedLetters counts the dead letters of an output that were dropped from the list to make room.
type DroppedLetters struct {
	Output string `json:"output"`
	Count  int64  `json:"count"`
}

// DeadLetters lists the folder's dead letters. It can return an error for damage beside a result.
func (f Folder) DeadLetters(_ context.Context, query DeadLetterQuery) (*DeadLetters, error) {
	return readResult(f, func(reader *store.Reader) (*DeadLetters, error) {
		outputs, err := reader.Outputs.Progress()
		if err != nil {
			return nil, err
		}

		var result DeadLetters
		var names []string
		for _, output := range outputs {
			names = append(names, output.Output)
			isSelected := query.Output == "" || query.Output == output.Output
			if isSelected && output.Dropped > 0 {
				result.Dropped = append(result.Dropped, DroppedLetters{Output: output.Output, Count: output.Dropped})
			}
		}
		if query.MustExist && query.Output != "" && !slices.Contains(names, query.Output) {
			known := cmp.Or(strings.Join(names, ", "), "none")
			return nil, api.WrongCallf("the store knows no output %q; it has: %s", query.Output, known)
		}

		result.Letters, err = reader.Outputs.Refusals(query.Output)
		if err != nil {
			return nil, err
		}
		return &result, nil
	})
}
