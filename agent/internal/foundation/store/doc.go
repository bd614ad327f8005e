// Package store is the buffer, the local archive and the ledger of an agent. docs/store.md describes its files.
//
// [Open] gives the one writer of a data folder, and [OpenReader] or [Store.Reader] a reader. Each has a field
// for each part, such as Readings or Events, and callers use the part that they need. This package only opens
// and closes the parts, and does what spans them: repairs and the reports of losses, room on the disk, and backups.
//
// # Packages
//
// Each package imports only those in the rows below its own.
//
//	copies                the copies of other members' stores, in this one's folder
//	consumer              follows the records in order, with a hold on retention
//	store                 this package
//	compaction            decides when closed segments are rewritten by series, and sets the pace
//	readinglog, blocklog  readings and outages, and the samples of streams, in segments
//	outputdb              the outputs' cursors and dead letters
//	chunk                 packs the readings of a compacted segment
//	eventlog              events and runs
//	seglog                the segmented log: rotation, trimming and repair, whatever it carries
//	ledger                what became of each slot
//	catalog               what the folder should hold, and where each series ends
//	aging                 decides which history gets coarser, and when
//	datadir               the files' names, the folder's lock, and small files with a checksum
//	codec                 numbers, texts, values and checksums
//
// # Goroutines
//
// The callers' goroutines do all the writing. The store starts one of its own, and only while there
// are files to repair or losses to report. Close waits for it. A query decodes on a second goroutine.
//
// # Locks
//
// Each lock is in the type whose state it guards. A goroutine that holds several takes them in this order:
//
//  1. seglog.File.mu of a database from [Store.OpenFile]
//  2. lossReporter.mu or seglog.Repairer.mu, which also covers the swap of a compacted segment
//  3. a write lock: readinglog.Writer.mu or blocklog.Writer.mu
//  4. outputdb's inFlight.mu, which keeps the cursors from moving
//  5. lowSpace.mu or eventlog.Writer.mu
//  6. seglog.File.mu of ledger.db, events.db or outputs.db
//  7. repairs.mu, seglog.Folder.swapMu or catalog.Catalog.saveMu
//  8. catalog.Catalog.mu
//
// It never holds two of one row. Any other lock is held only briefly, and no lock is taken under it.
//
// A [Reader] has connections of its own. It takes only the catalog's lock,
// unless it meets damage and has it repaired.
package store
