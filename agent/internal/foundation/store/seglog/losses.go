package seglog

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// Losses lists losses in the catalog, where they wait for their outages and events.
type Losses struct{ folder *Folder }

// Add lists a loss in memory and logs it, unless it is still waiting from an earlier attempt.
func (l *Losses) Add(loss catalog.LossEntry) {
	loss.ID = rand.Text()
	loss.Time = l.folder.Clock.Now().UTC()
	added := false
	l.folder.Catalog.With(func(c *catalog.Contents) { added = c.AddLoss(loss) })
	if !added {
		return
	}

	message := "the store has repaired a file"
	if loss.Records > 0 {
		message = "the store has lost records"
	}
	l.folder.Log.Error(message,
		"file", l.folder.Dir.Path(loss.File), "records", loss.Records, "reason", loss.Reason, "kept", loss.Kept)
}

// Save is Add, and returns when the loss is on disk.
func (l *Losses) Save(loss catalog.LossEntry) error {
	l.Add(loss)
	summarized := l.folder.Holds.summarized()
	return l.folder.Catalog.Update(func(c *catalog.Contents) { c.NoteUnsummarized(summarized) })
}

// Unreported returns the losses whose outages and events are not stored yet.
func (l *Losses) Unreported() []catalog.LossEntry {
	var losses []catalog.LossEntry
	l.folder.Catalog.With(func(c *catalog.Contents) {
		for _, loss := range c.Losses {
			if !loss.Reported {
				losses = append(losses, loss)
			}
		}
	})
	return losses
}

// BacklogReason is the reason of a loss that the disk limit has caused to these outputs. It must also be true of
// records that were on their way to an output, which may yet store them.
func BacklogReason(outputs []string) string {
	return fmt.Sprintf("removed at max_disk before %s had confirmed it", strings.Join(outputs, " and "))
}

// DamageReason is the reason of the outages and events that stand for damaged records.
const DamageReason = "lost to damage on the disk"
