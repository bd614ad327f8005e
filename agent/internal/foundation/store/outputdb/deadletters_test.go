package outputdb

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestTheDeadLettersThatWaitForTheDiskAreTheNewestThatFit(t *testing.T) {
	const count = 200
	outage := &sdk.Outage{Source: &sdk.Source{}, Reason: strings.Repeat("x", maxRecordBytes/2)}
	var letters []DeadLetter
	for i := range count {
		letters = append(letters, DeadLetter{Position: catalog.Position{Sequence: int64(count - i)}, Record: outage})
	}
	r := results{refused: letterRowsOf(letters)}
	fit := maxUnsavedLetterBytes / r.refused[0].bytes()

	r.keepNewestLetters(maxUnsavedLetterBytes)
	if len(r.refused) != fit || r.dropped != count-fit || r.refused[fit-1].at.Sequence != count {
		t.Errorf("%d letters are kept and %d dropped, and %d fit", len(r.refused), r.dropped, fit)
	}
}
