// Package readinglog keeps readings and outages, as compressed batches in the segments of a
// [seglog] log. It keeps the ledger in step with them, and turns readings that are lost into outages.
//
// To follow a reading onto the disk, start with [Writer.AppendFrame]. To follow it back, start with
// [Reader.NextFrame] or [Reader.QueryFrames]. docs/store.md describes the tables.
package readinglog

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// SourceOf returns the device that a reading or an outage is about. It panics for any other record: this series holds
// only those two kinds.
func SourceOf(record sdk.Record) *sdk.Source {
	if outage, ok := record.(*sdk.Outage); ok {
		return outage.Source
	}
	return record.(*sdk.Reading).Source
}

// startOf returns the first slot of a reading or an outage.
func startOf(record sdk.Record) time.Time {
	if outage, ok := record.(*sdk.Outage); ok {
		return outage.From
	}
	return record.(*sdk.Reading).Slot
}

// revisionOf returns 0 for an outage, and for a reading that occupies no slot.
func revisionOf(record sdk.Record) int {
	if reading, ok := record.(*sdk.Reading); ok {
		return reading.Revision
	}
	return 0
}
