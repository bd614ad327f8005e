// Package outputtest tests an output in the test's own process.
//
// [Suite] checks a database output against its real server: replays, revisions, two agents at once,
// restored stores and awkward names. [Open] returns a [Writer] for an output's other tests, and
// [Poll], [Revised] and [Outage] make records. Package conformance tests the program as a whole.
package outputtest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Keys are an output's settings.
type Keys = map[string]any

// Configure gives an output its settings, and returns their mistakes. A later layer overrides an earlier one.
func Configure(o sdk.Validator, layers ...Keys) error {
	all := Keys{}
	for _, k := range layers {
		maps.Copy(all, k)
	}
	object, err := json.Marshal(all)
	if err != nil {
		return err
	}
	// The agent also validates settings that it could not all decode.
	decodeErr := settings.Decode(object, o)
	validateErr := o.Validate()
	return errors.Join(decodeErr, validateErr)
}

// Writer is an open output. Its methods fail the test if the output does not answer as the method expects.
type Writer struct {
	t      testing.TB
	output sdk.Output
}

// Open configures and opens an output, and closes it when the test ends.
func Open(t testing.TB, o interface {
	sdk.Output
	sdk.Validator
}, layers ...Keys) Writer {
	t.Helper()
	if err := Configure(o, layers...); err != nil {
		t.Fatal(err)
	}
	if err := o.Open(t.Context(), sdk.OutputEnv{Name: "test", StateDir: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := o.Close(); err != nil {
			t.Error(err)
		}
	})
	return Writer{t: t, output: o}
}

// Try writes one batch, and fails no test.
func (w Writer) Try(records ...sdk.Record) (refused map[int]string, err error) {
	b := &sdk.Batch{Records: records}
	err = w.output.Write(w.t.Context(), b)
	return b.Refused(), err
}

// Deliver expects each record to be stored or refused, and returns the refusals.
func (w Writer) Deliver(records ...sdk.Record) map[int]string {
	w.t.Helper()
	refused, err := w.Try(records...)
	if err != nil {
		w.t.Fatal(err)
	}
	return refused
}

// Store expects each record to be stored.
func (w Writer) Store(records ...sdk.Record) {
	w.t.Helper()
	w.Refuses(records, "")
}

// Refuses expects the records with these indexes, and no others, to be refused with the reason.
func (w Writer) Refuses(records []sdk.Record, reason string, want ...int) {
	w.t.Helper()
	refused := w.Deliver(records...)
	if !slices.Equal(slices.Sorted(maps.Keys(refused)), want) {
		w.t.Fatalf("refused %v, want %v", refused, want)
	}
	for i, got := range refused {
		if !strings.Contains(got, reason) {
			w.t.Fatalf("record %d was refused with %q, want %q", i, got, reason)
		}
	}
}

// Waits expects "try again later" with this text.
func (w Writer) Waits(text string, records ...sdk.Record) {
	w.t.Helper()
	if _, err := w.Try(records...); err == nil || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("the error is %v, want %q", err, text)
	}
}

// StoreFrom expects each record of a batch with this lineage to be stored.
func (w Writer) StoreFrom(lineage sdk.Lineage, records ...sdk.Record) {
	w.t.Helper()
	b := &sdk.Batch{Records: records, Lineage: lineage}
	if err := w.output.Write(w.t.Context(), b); err != nil || len(b.Refused()) > 0 {
		w.t.Fatalf("the error is %v, and refused are %v", err, b.Refused())
	}
}
