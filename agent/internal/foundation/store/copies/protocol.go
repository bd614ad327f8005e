package copies

import (
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

// maxPieceBytes is about the most that a piece has of rows. The last row, and a segment's roll, can take it further.
const maxPieceBytes = 1 << 20

// Request says what a copy needs next. Only Store and MaxBytes are of use to a caller.
type Request struct {
	Store string `json:"store"`
	// MaxBytes, if it is set, asks for a smaller piece than the usual 1 MiB of rows, as a slow link may need.
	MaxBytes int `json:"max_bytes,omitempty"`
	// Tip is where the copy ends. Once a snapshot has begun, it is where the draft ends.
	Tip tip `json:"tip"`
	// Seed is set while the copy is being seeded.
	Seed seedRequest `json:"seed,omitzero"`
	// NotesSum and CursorsSum are the checksums of what the copy has, which is then not sent again.
	NotesSum   int64 `json:"notes_sum"`
	CursorsSum int64 `json:"cursors_sum"`
	// Through is the copy's, in Unix nanoseconds.
	Through int64 `json:"through"`
	// WantsSummarized asks for Piece.Summarized.
	WantsSummarized bool `json:"wants_summarized,omitempty"`
	// Budget is how many bytes of readings a draft with no segment yet may take.
	Budget int64 `json:"budget,omitempty"`
}

func (r *Request) pieceBytes() int {
	if r.MaxBytes <= 0 {
		return maxPieceBytes
	}
	return min(r.MaxBytes, maxPieceBytes)
}

// tip is where a store or a copy ends, with what tells it from another that ends at the same positions.
type tip struct {
	End catalog.Position `json:"end"`
	// Closed says that the segment of End has no more records. Generation is the one that began that segment, and
	// Devices is the length of its roll.
	Closed     bool  `json:"closed,omitempty"`
	Generation int64 `json:"generation"`
	Devices    int64 `json:"devices"`
	// LastBatch is the last batch of any segment.
	LastBatch batchSum `json:"last_batch,omitzero"`
	// Events is the number after the last event, and EventSum is that event's checksum.
	Events   int64 `json:"events"`
	EventSum int64 `json:"event_sum"`
	// LastLoss is the id of the last loss that is listed.
	LastLoss string `json:"last_loss,omitempty"`
}

// batchSum is the checksum of the batch that ends at a position.
type batchSum struct {
	End      catalog.Position `json:"end"`
	Checksum int64            `json:"checksum"`
}

// seedStage is how far a seed has come.
type seedStage string

const (
	stageBegin   seedStage = "begin"   // it needs a snapshot
	stageTables  seedStage = "tables"  // it needs the snapshot's rows
	stageRecords seedStage = "records" // it needs the events and the segments
)

type seedRequest struct {
	Stage    seedStage `json:"stage"`
	Snapshot string    `json:"snapshot,omitempty"`
	// Part counts the pieces of rows that the draft has.
	Part int `json:"part,omitempty"`
	// Needs is the first segment without which the snapshot cannot be brought up to date.
	Needs int64 `json:"needs,omitempty"`
	// Suspect says that the rows of the last snapshot did not fit together, so the source should check its files.
	Suspect bool `json:"suspect,omitempty"`
}

// Piece is the answer to a Request. A caller only passes it on.
type Piece struct {
	// Forked says that the source lacks something that the tip covers, and is not merely behind.
	Forked bool `json:"forked,omitempty"`
	// Behind is the source's own tip, if it ends before the request's in the readings or in the events.
	Behind *tip `json:"behind,omitempty"`
	// SnapshotGone says that the source does not have the snapshot that the request names.
	SnapshotGone bool `json:"snapshot_gone,omitempty"`

	Snapshot *snapshotHead `json:"snapshot,omitempty"`
	Table    *tablePart    `json:"table,omitempty"`

	Events   eventlog.Excerpt     `json:"events,omitzero"`
	Notes    *notes               `json:"notes,omitempty"`
	Excerpts []readinglog.Excerpt `json:"excerpts,omitempty"`

	// Complete says that the copy now has all that the source had at the time Through.
	Complete bool               `json:"complete,omitempty"`
	Through  time.Time          `json:"through,omitzero"`
	Cursors  *sqlite.PackedRows `json:"cursors,omitempty"`
	// Summarized is how far the source's summaries reach.
	Summarized catalog.Position `json:"summarized,omitzero"`
}

func (p *Piece) hasRecords() bool { return len(p.Events.Rows) > 0 || len(p.Excerpts) > 0 }

// snapshotHead begins a seed.
type snapshotHead struct {
	ID string `json:"id"`
	// Needs is [seedRequest.Needs].
	Needs int64 `json:"needs"`
	// Files describes each database of the snapshot, by its name.
	Files map[string]snapshotFile `json:"files"`
	// Catalog is the source's.
	Catalog catalog.Contents `json:"catalog"`
}

type snapshotFile struct {
	Version int32    `json:"version"`
	Tables  []string `json:"tables"`
}

// tablePart is some rows of a snapshot.
type tablePart struct {
	File  string            `json:"file"`
	Table string            `json:"table"`
	Rows  sqlite.PackedRows `json:"rows"`
	// Last says that the snapshot has no more rows.
	Last bool `json:"last,omitempty"`
}

// notes is the part of a catalog that a copy takes over as it changes. The rest describes the copy's own files.
type notes struct {
	Member         string                        `json:"member"`
	Outputs        map[string][]catalog.Series   `json:"outputs,omitempty"`
	FilteredRanges []catalog.FilteredRange       `json:"filtered_ranges,omitempty"`
	LostRevisions  catalog.LostRevisions         `json:"lost_revisions"`
	Losses         []catalog.LossEntry           `json:"losses,omitempty"`
	LostEvents     int64                         `json:"lost_events"`
	Corrections    map[string]catalog.Correction `json:"corrections,omitempty"`
	Ancestry       catalog.Ancestry              `json:"ancestry"`
}

func notesOf(c *catalog.Contents, member string) *notes {
	return &notes{
		Member:         member,
		Outputs:        c.Outputs,
		FilteredRanges: c.FilteredRanges,
		LostRevisions:  c.LostRevisions,
		Losses:         c.Losses,
		LostEvents:     c.LostEvents,
		Corrections:    c.Corrections,
		Ancestry:       c.Ancestry,
	}
}

func (n *notes) sum() int64 { return codec.Checksum(datadir.EncodeJSON(n)) }

// applyTo changes the catalog of a copy. It keeps the corrections that only the copy lists, since the source may be
// behind in the events.
func (n *notes) applyTo(c *catalog.Contents) {
	if n.Member != "" {
		c.Copy.Member = n.Member
	}
	c.Outputs = n.Outputs
	c.FilteredRanges = n.FilteredRanges
	c.LostRevisions = n.LostRevisions
	c.Losses = n.Losses
	c.LostEvents = n.LostEvents
	c.Ancestry = n.Ancestry
	if c.Corrections == nil {
		c.Corrections = map[string]catalog.Correction{}
	}
	maps.Copy(c.Corrections, n.Corrections)
}
