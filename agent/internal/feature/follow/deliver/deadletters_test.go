package deliver

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestADeadLetterThatIsSentAgainUndoesNoCorrection(t *testing.T) {
	r := newRig(t)
	o := &output{refuses: 2}
	d := r.delivery("db", o)
	r.add(3)
	corrected := &sdk.Reading{Source: r.source, Slot: time.Unix(2, 0), Revision: 2, Values: []sdk.Value{sdk.IntValue(20)}}
	must(t, r.store.Readings.Append([]sdk.Record{corrected}))
	r.start(d)()

	o.refuses = 0
	replayed, err := d.ReplayDeadLetters(t.Context(), nil)
	if err != nil || replayed.Stored != 1 || r.progress().DeadLetters != 0 {
		t.Errorf("the replay gives %+v and %v, and the progress is %+v", replayed, err, r.progress())
	}
	if want := []int64{1, 3, 20, 20}; !slices.Equal(o.values, want) {
		t.Errorf("the output was sent %v, want %v", o.values, want)
	}
}
