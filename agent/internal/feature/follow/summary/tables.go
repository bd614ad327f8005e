package summary

import (
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// tables reads and writes the file's rows in one transaction. It is not safe for concurrent use.
type tables struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt
}

func newTables(tx *sql.Tx) *tables { return &tables{tx: tx, statements: map[string]*sql.Stmt{}} }

func transact(db *sql.DB, use func(*tables) error) error {
	return sqlite.Transact(db, func(tx *sql.Tx) error { return use(newTables(tx)) })
}

// prepare parses each statement once. The transaction closes them.
func (t *tables) prepare(query string) (*sql.Stmt, error) {
	if statement := t.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := t.tx.Prepare(query) //nolint:sqlclosecheck // The transaction closes it.
	if err == nil {
		t.statements[query] = statement
	}
	return statement, err
}

// Query is for [sqlite.Collect].
func (t *tables) Query(query string, args ...any) (*sql.Rows, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}

func (t *tables) exec(query string, args ...any) error {
	statement, err := t.prepare(query)
	if err != nil {
		return err
	}
	_, err = statement.Exec(args...)
	return err
}

// number returns the first column of a query's first row, and whether there is one.
func (t *tables) number(query string, args ...any) (n int64, found bool, err error) {
	numbers, err := sqlite.Collect(t, func(n *int64) []any { return []any{n} }, query, args...)
	if err != nil || len(numbers) == 0 {
		return 0, false, err
	}
	return numbers[0], true, nil
}

// eachBundle visits the bundles that the end of a query selects.
func (t *tables) eachBundle(visit func(*bundle), where string, args ...any) error {
	const query = "SELECT id, site, input, device, counter, members, block_sum, recent_day, recent_count FROM checked_bundles "
	rows, err := t.Query(query+where, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		u := &bundle{}
		var members sql.RawBytes
		err := rows.Scan(&u.id, &u.device.Site, &u.device.Input, &u.device.Device, &u.counter, &members,
			&u.blockSum, &u.recentDay, &u.recentCount)
		if err != nil {
			return err
		}
		if err := u.unpackMembers(members); err != nil {
			return err
		}
		visit(u)
	}
	return rows.Err()
}

func (t *tables) bundlesOf(device ledger.Key) (*deviceBundles, error) {
	var bundles []*bundle
	add := func(u *bundle) { bundles = append(bundles, u) }
	err := t.eachBundle(add, "WHERE device = ? AND input = ? AND site = ?", device.Device, device.Input, device.Site)
	return newDeviceBundles(device, bundles), err
}

// bundle returns a bundle that a row refers to.
func (t *tables) bundle(id int64) (*bundle, error) {
	var found *bundle
	if err := t.eachBundle(func(u *bundle) { found = u }, "WHERE id = ?", id); err != nil {
		return nil, err
	}
	if found == nil {
		return nil, errDamaged
	}
	return found, nil
}

// saveBundle gives a new bundle its id.
func (t *tables) saveBundle(u *bundle) error {
	if u.id != 0 {
		return t.exec("UPDATE bundles SET members = ?, block_sum = ?, recent_day = ?, recent_count = ? WHERE id = ?",
			u.packMembers(), u.blockSum, u.recentDay, u.recentCount, u.id)
	}
	var err error
	u.id, _, err = t.number("INSERT INTO bundles VALUES (NULL, ?, ?, ?, ?, ?, 0, 0, 0) RETURNING id",
		u.device.Site, u.device.Input, u.device.Device, u.counter, u.packMembers())
	return err
}

// blocks returns a bundle's blocks that reach into [from, to), in order.
func (t *tables) blocks(u *bundle, from, to int64) ([]block, error) {
	const query = `SELECT start, until, level, data FROM checked_blocks
		WHERE bundle = ? AND start >= ? AND start < ? AND until > ? ORDER BY start`
	columns := func(k *block) []any { return []any{&k.start, &k.until, &k.level, &k.data} }
	return sqlite.Collect(t, columns, query, u.id, Floor(from, maxBlockTime), to, from)
}

// checkBlockSum fails if one of a bundle's blocks is missing from the file, or has moved.
func (t *tables) checkBlockSum(u *bundle) error {
	sum, _, err := t.number(selectBlockSum+"?", u.id)
	if err == nil && sum != u.blockSum {
		return errDamaged
	}
	return err
}

// recent returns a bundle's recent rows that reach into [from, to), in order.
func (t *tables) recent(u *bundle, from, to int64) ([]block, error) {
	if !u.hasRecent(from, to) {
		return nil, nil
	}
	// The table is in the order of time, so each quarter hour is looked up.
	const query = `WITH RECURSIVE quarters (at) AS (SELECT ?2 UNION ALL SELECT at + ?4 FROM quarters WHERE at + ?4 < ?3)
		SELECT start, start + ?4, data FROM quarters CROSS JOIN checked_recent ON start = at AND bundle = ?1`
	from = Floor(max(from, u.recentDay), Quarter)
	// No row is later than the bundle's last slot.
	end := min(u.recentDay+Day, u.lastSlot()+1)
	columns := func(k *block) []any { return []any{&k.start, &k.until, &k.data} }
	rows, err := sqlite.Collect(t, columns, query, u.id, from, min(to, end), Quarter)
	if err == nil && from == u.recentDay && to >= end && int64(len(rows)) != u.recentCount {
		return nil, errDamaged
	}
	return rows, err
}

// stored returns all that a bundle has for [from, to).
func (t *tables) stored(u *bundle, from, to int64) (stored, error) {
	blocks, err := t.blocks(u, from, to)
	if err != nil {
		return stored{}, err
	}
	recent, err := t.recent(u, from, to)
	return stored{blocks: blocks, recent: recent}, err
}

// replace puts one block in the place of some rows. The caller saves the bundle.
func (t *tables) replace(u *bundle, old stored, k block) error {
	for _, gone := range old.blocks {
		if err := t.exec("DELETE FROM blocks WHERE bundle = ? AND start = ?", u.id, gone.start); err != nil {
			return err
		}
		u.blockSum -= gone.sum()
	}
	for _, gone := range old.recent {
		if err := t.exec("DELETE FROM recent WHERE start = ? AND bundle = ?", gone.start, u.id); err != nil {
			return err
		}
		u.recentCount--
	}
	u.blockSum += k.sum()
	return t.exec("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", u.id, k.start, k.until, k.level, k.data)
}

// stored is a bundle's rows for some time. Its recent rows take the place of what its blocks have for their quarter
// hours.
type stored struct{ blocks, recent []block }

// appendCells appends the cells of the series with an index, in order.
func (s stored) appendCells(cells []Cell, index int, counter bool) (_ []Cell, err error) {
	first := len(cells)
	for i := range s.blocks {
		cells, err = s.blocks[i].appendCells(cells, index, counter)
		if err != nil {
			return nil, err
		}
	}
	for i := range s.recent {
		cells, err = s.recent[i].overlay(cells, first, index, counter)
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}
