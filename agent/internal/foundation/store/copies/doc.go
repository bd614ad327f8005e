// Package copies keeps copies of other members' stores in a data folder. It knows no network, and does not decide
// which stores are copied. docs/store.md says what a copy holds.
//
// A copy is a data folder that [store.OpenReader] opens. It pulls what it lacks, one step at a time:
//
//	request, err := set.Next(id)                  // what the copy needs
//	piece, err := source.Answer(ctx, request)     // another member's Set, or a stopped Folder
//	result, err := set.Apply(ctx, request, piece) // go on until result.CaughtUp
//
// After an error in any step, begin again with Next.
//
// A new copy is seeded in a draft: first the rows of ledger.db and summaries.db from a snapshot, and then the events
// and the segments' rows. From there on it only follows those two, and updates its ledger and summaries itself. Each
// request carries the copy's tip, by which the source tells whether it has all that the copy has. If not, the copy is
// kept under a new id, and another is seeded.
//
// Start with protocol.go. source.go and snapshot.go answer requests, replica.go is a copy's folder, and transfer.go and
// draft.go apply the answers.
//
// # Locks
//
// A goroutine that holds several takes them in this order:
//
//  1. entry.transferMu, for one step of a transfer
//  2. entry.folderMu, which is read-locked by whoever reads the folder, and locked to rename or delete it
//  3. replica.updateMu, while the ledger and the summaries are updated
//  4. replica.mu
//
// The store frees space under its own locks, and takes only the last for that. So nothing here calls the store under
// replica.mu.
package copies
