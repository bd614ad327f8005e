package service

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// VerifyStore checks every row in a data folder, including the summaries and the backfill progress. It is not a
// handler, since the folder can be a backup that has no agent and no pipeline.
func VerifyStore(dir string) (store.Verdict, error) {
	return store.Verify(dir, summary.Schema, backfill.Schema)
}

// BackUpStore copies a data folder to a new or empty one, even while an agent writes to it.
func BackUpStore(dir, to string) error {
	err := store.Backup(dir, to, summary.Schema, backfill.Schema)
	if errors.Is(err, fs.ErrExist) {
		return api.WrongCallf("%s is already there, and a backup overwrites nothing; name a new or empty folder", to)
	}
	if err != nil {
		return fmt.Errorf("copying the store to %s: %w", to, err)
	}
	return nil
}
