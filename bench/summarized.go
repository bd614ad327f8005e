package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// checkSummarized returns an error unless the summaries reach a segment that was still being written at a time.
// The work of summing up would otherwise be missing from a run's cost.
func checkSummarized(site rig.Site, until time.Time) error {
	dir := filepath.Join(site.Dir, "data")
	db, err := sql.Open("sqlite", "file:"+filepath.Join(dir, "summaries.db")+"?mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()

	var segment int64
	if err := db.QueryRow("SELECT segment FROM position").Scan(&segment); err != nil {
		return fmt.Errorf("reading how far the summaries reach: %w", err)
	}
	// That segment is not compacted before it is summed up to its end, so its file has the time of its last write.
	info, err := os.Stat(filepath.Join(dir, "readings", fmt.Sprintf("%010d.db", segment)))
	if err != nil || info.ModTime().Before(until.Add(-repeatLength)) {
		return errors.Join(errors.New("the quarter hour was not summed up within the run"), err)
	}
	return nil
}
