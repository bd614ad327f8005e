package summary

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"

// ForCopies lets the copy of a store keep summaries of its own.
var ForCopies = copies.Summaries{Schema: Schema}
