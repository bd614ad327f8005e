package store

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// ownSchemas are the databases that every store has. Those that hold positions come first, as a backup needs.
var ownSchemas = []*sqlite.Schema{outputdb.Schema, ledger.Schema, eventlog.Schema}

// Verdict is what Verify has found.
type Verdict struct {
	Segments int   `json:"segments"`
	Records  int64 `json:"records"` // in the undamaged segments
	// Copies counts the copies of other stores. Their damage is listed, but their segments and records are not counted.
	Copies int      `json:"copies,omitempty"`
	Damage []Damage `json:"damage"`
}

// Verify reads every row of the segments and of the databases. others names the databases that are not the store's own.
// Verify repairs nothing, but leaves a note for the agent about each damaged file. It covers the folder's copies of other
// stores too.
func Verify(dir string, others ...*sqlite.Schema) (Verdict, error) {
	verdict, err := verifyStore(dir, others)
	if err != nil {
		return verdict, err
	}
	names, err := datadir.Dir(dir).Copies()
	if err != nil {
		return verdict, err
	}
	for _, name := range names {
		copyDir := datadir.Dir(dir).Copy(name).Path()
		ofCopy, err := verifyStore(copyDir, others)
		if !datadir.Exists(copyDir) { // The agent has removed it meanwhile.
			continue
		}
		if err != nil {
			return verdict, err
		}
		verdict.Copies++
		for _, damage := range ofCopy.Damage {
			damage.File = path.Join(datadir.CopiesDir, name, damage.File)
			verdict.Damage = append(verdict.Damage, damage)
		}
	}
	return verdict, nil
}

func verifyStore(dir string, others []*sqlite.Schema) (Verdict, error) {
	r, err := OpenReader(dir)
	if err != nil {
		return Verdict{}, err
	}
	defer r.Close()

	highWater, err := catalog.ReadHighWater(r.files.Dir)
	if err != nil {
		r.files.Damage.Add(datadir.HighWaterFile, err)
	}
	for _, schema := range slices.Concat(ownSchemas, others) {
		err := r.ReadFile(schema, schema.Check)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Verdict{}, err
		}
	}
	if err := r.Events.CheckCount(highWater.Events); err != nil {
		return Verdict{}, err
	}

	var verdict Verdict
	if err := verdict.addSegments(r.files, Readings, readinglog.Format); err != nil {
		return verdict, err
	}
	if err := verdict.addSegments(r.files, Blocks, blocklog.Format); err != nil {
		return verdict, err
	}
	verdict.Damage = r.files.Damage.All()
	return verdict, nil
}

func (v *Verdict) addSegments(files *seglog.Reader, series Series, format seglog.Format) error {
	check := func(segment *seglog.Segment, want catalog.Entry) error {
		found, err := segment.Check(format, want)
		if err != nil {
			return err
		}
		v.Records += found.Count
		return nil
	}
	for _, e := range files.Entries(series) {
		if err := files.ReadSegment(e.Name, check); err != nil {
			return err
		}
		v.Segments++
	}
	return nil
}
