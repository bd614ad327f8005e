package store

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

func TestOnlyAWriterRaisesTheFormat(t *testing.T) {
	type identity struct {
		Format int    `json:"format"`
		ID     string `json:"id"`
	}
	r := newRig(t)
	r.start(0, source("a", time.Second))
	must(t, r.Close())
	path := datadir.Dir(r.dir).Path(datadir.IdentityFile)
	read := func() (found identity) {
		must(t, datadir.ReadJSON(path, &found))
		return found
	}
	old := identity{Format: 1, ID: read().ID}
	must(t, datadir.WriteAtomically(path, datadir.EncodeJSON(old)))

	verdict, err := Verify(r.dir)
	if err != nil || len(verdict.Damage) > 0 || read() != old {
		t.Errorf("verify found %v, %v, and left %v", verdict, err, read())
	}
	r.start(1, source("a", time.Second))
	if got := read(); got != (identity{Format: 2, ID: old.ID}) || len(r.Losses()) > 0 {
		t.Errorf("the agent left %v, with the losses %v", got, r.Losses())
	}
}
