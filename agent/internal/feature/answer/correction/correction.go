// Package correction holds what users declare about the past of a device.
// Readings stay as they were measured, and corrections apply when a report is made.
//
// A [Request] is parsed into a [Correction], which [Check] compares with the stored values. It is stored as
// an event, and [Load] reads a store's [List] back. [Names] follows the renames in a list.
package correction

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Kind says what a correction declares.
type Kind string

// The kinds of correction.
const (
	Exchange Kind = "exchange" // the meter was replaced
	Scale    Kind = "scale"    // a period is to be multiplied
	Exclude  Kind = "exclude"  // a period's values are wrong
	Accept   Kind = "accept"   // an unbooked step was consumption
	Dismiss  Kind = "dismiss"  // an unbooked step was not
	Rename   Kind = "rename"   // the device's history continues under another name
)

// Correction is one dated record.
type Correction struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`

	Site   string `json:"site"`
	Input  string `json:"input"`
	Device string `json:"device"`
	// Point is empty for all the points that the kind applies to.
	Point string `json:"point,omitempty"`

	// At is the time of an exchange, or the end of the step that is accepted or dismissed.
	// If a rename has one, readings from then on keep the old name, since they are another device's.
	At time.Time `json:"at,omitzero"`
	// From and To are the half-open period that is scaled or excluded.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Old and New are the last reading of the meter that was taken out, and the first of its successor.
	Old     *decimal.Decimal `json:"old,omitempty"`
	New     *decimal.Decimal `json:"new,omitempty"`
	Factor  ratio.Fraction   `json:"factor,omitzero"`
	NewName string           `json:"new_name,omitempty"`

	Reason   string    `json:"reason"`
	By       string    `json:"by"`
	Recorded time.Time `json:"recorded"`
	// Address is the caller's, if it came through the public API.
	Address string `json:"address,omitempty"`
	// Undone is set once the correction no longer applies.
	Undone *Undoing `json:"undone,omitempty"`
}

// Undoing says who took a correction back.
type Undoing struct {
	Reason   string    `json:"reason"`
	By       string    `json:"by"`
	Recorded time.Time `json:"recorded"`
	Address  string    `json:"address,omitempty"`
}

// Key returns the device under the name that the correction gives it.
func (c Correction) Key() ledger.Key {
	return ledger.Key{Site: c.Site, Input: c.Input, Device: c.Device}
}

// Covers reports whether the correction is about this point of its device.
func (c Correction) Covers(point string) bool { return c.Point == "" || c.Point == point }
