package summary

import (
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// fileVersion is the file's user_version. The release's cells have no facts or origins, and keep too few samples to
// locate a small jump of a counter. So the position of an older file does not count, and its summaries are computed
// again from all the readings that remain.
const fileVersion = 3

// Schema is the summaries' tables.
var Schema = &sqlite.Schema{
	File: "summaries.db",
	Tables: []sqlite.Table{
		{Name: "position", Columns: "segment INTEGER, sequence INTEGER"},
		releaseSeriesTable,
		releaseDaysTable,
		bundlesTable,
		blocksTable,
		recentTable,
	},
	Tidy:          "DELETE FROM position; INSERT INTO position VALUES (0, 0);",
	Disagreements: "SELECT count(*) != 1 FROM position",
	Consequence:   "it is rebuilt from its whole rows and the segments, so reports may lack days that are past the retention",
}

var bundlesTable = sqlite.Table{
	Name: "bundles",
	Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, counter INTEGER, members BLOB," +
		" block_sum INTEGER, recent_day INTEGER, recent_count INTEGER",
	Added:   true,
	Indexes: "CREATE INDEX bundles_of_device ON bundles (device, input, site);",
}

// blocksTable keeps its rowid, and a block that changes is inserted anew. So new rows fill their pages, and the pages of
// old rows become free as a whole. A salvaged file can have a block together with those that it has replaced.
var blocksTable = sqlite.Table{
	Name:    "blocks",
	Columns: "bundle INTEGER, start INTEGER, until INTEGER, level INTEGER, data BLOB",
	Large:   true,
	Added:   true,
	Indexes: `CREATE UNIQUE INDEX blocks_of_bundle ON blocks (bundle, start, until);
CREATE INDEX blocks_by_level ON blocks (level, start);`,
	Tidy: `DELETE FROM blocks WHERE bundle NOT IN (SELECT id FROM bundles);
		DELETE FROM blocks WHERE rowid IN (
			SELECT id FROM (
				SELECT rowid AS id, start, max(until) OVER (
					PARTITION BY bundle ORDER BY start, until DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
				) AS covered FROM blocks
			) WHERE start < covered);
		UPDATE bundles SET block_sum = (` + selectBlockSum + `bundles.id);`,
	Disagreements: "SELECT count(*) FROM bundles WHERE block_sum != (" + selectBlockSum + "bundles.id)",
}

// The modulus keeps a sum of times from overflowing. selectBlockSum ends before the bundle's id.
const (
	sumModulus     = 2147483647
	selectBlockSum = "SELECT coalesce(sum(1 + start % 2147483647 + until % 2147483647), 0) FROM blocks WHERE bundle = "
)

func (k *block) sum() int64 { return 1 + k.start%sumModulus + k.until%sumModulus }

// recentTable has a block for each quarter hour of a bundle's latest day. It is in the order of time, so that a pass
// writes only at its end.
var recentTable = sqlite.Table{
	Name:    "recent",
	Columns: "start INTEGER, bundle INTEGER, data BLOB",
	Key:     "start, bundle",
	Large:   true,
	Added:   true,
	Tidy: `DELETE FROM recent WHERE bundle NOT IN (SELECT id FROM bundles);
		UPDATE bundles SET recent_count = 0;
		DELETE FROM recent WHERE (SELECT start NOT BETWEEN recent_day AND recent_day + ` + fmt.Sprint(Day-1) + `
			FROM bundles WHERE id = bundle);
		UPDATE bundles SET recent_count = found FROM (` + countRecent + `) WHERE id = bundle;`,
	Disagreements: "SELECT count(*) FROM bundles LEFT JOIN (" + countRecent + ") ON id = bundle" +
		" WHERE recent_count != coalesce(found, 0)",
}

const countRecent = "SELECT bundle, count(*) AS found FROM recent GROUP BY bundle"

// savedPosition returns the position of the first reading that a file lacks.
func savedPosition(db sqlite.RowQuerier) (store.Position, error) {
	var at store.Position
	if err := db.QueryRow("SELECT segment, sequence FROM checked_position").Scan(&at.Segment, &at.Sequence); err != nil {
		return store.Position{}, err
	}
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return store.Position{}, err
	}
	if version < fileVersion {
		return store.Position{}, nil
	}
	return at, nil
}

func savePosition(t *tables, at store.Position) error {
	if _, err := t.tx.Exec(fmt.Sprint("PRAGMA user_version = ", fileVersion)); err != nil {
		return err
	}
	return t.exec("UPDATE position SET segment = ?, sequence = ?", at.Segment, at.Sequence)
}
