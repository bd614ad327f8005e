package deliver

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// trialPeriod is how long an output with nothing to store must run before it counts as working.
const trialPeriod = time.Minute

// Failure returns why the output is failing or refused part of its last batch, or "".
func (d *Delivery) Failure() string {
	if failure := d.health.failure.Load(); failure != nil {
		return *failure
	}
	if refusal := d.health.refusal.Load(); refusal != nil {
		return *refusal
	}
	return ""
}

// Proven reports whether the output has stored a batch without refusing any record since it was started, or has run for
// trialPeriod.
func (d *Delivery) Proven() bool {
	h := &d.health
	return h.storedBatch.Load() || (h.stepEnded.Load() && h.trialEnded.Load())
}

// health is how an output is doing. It logs each change, and can be read while a write hangs.
type health struct {
	log *slog.Logger

	failure atomic.Pointer[string]
	refusal atomic.Pointer[string]

	storedBatch, stepEnded, trialEnded atomic.Bool
}

func (h *health) isFailing() bool { return h.failure.Load() != nil }

func (h *health) endTrial() { h.trialEnded.Store(true) }

// recordStep records the result of a step. It sets stepEnded last, so that Proven is never true while a failure is yet
// to be recorded.
func (h *health) recordStep(err error) {
	defer h.stepEnded.Store(true)
	if err == nil {
		previous := h.failure.Swap(nil)
		if previous != nil {
			h.log.Info("output works again")
		}
		return
	}
	previous := h.failure.Swap(new(err.Error()))
	if previous == nil {
		h.log.Error("output is failing; its records wait in the store", "error", err)
	}
}

func (h *health) recordWholeBatch() {
	h.refusal.Store(nil)
	h.storedBatch.Store(true)
}

func (h *health) recordRefusal(reason string) {
	previous := h.refusal.Swap(new("it refuses records: " + reason))
	if previous == nil {
		h.log.Error("output refuses records; they go to the dead letters", "reason", reason)
	}
}
