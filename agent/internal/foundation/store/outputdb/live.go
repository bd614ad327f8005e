package outputdb

import (
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// liveOutput is what is known of an output in memory only.
type liveOutput struct {
	inPipeline bool
	// reached is its cursor among the readings.
	reached catalog.Position
	// unsaved, if not nil, is where its cursors have moved to while a full disk kept them from being saved.
	unsaved *catalog.Positions
	// selects, if not nil, says which records it takes.
	selects func(sdk.Record) bool
}

// liveOutputs has the outputs whose cursors this agent has opened. Its lock is never held across other work.
type liveOutputs struct {
	mu     sync.Mutex
	byName map[string]liveOutput
}

func (l *liveOutputs) get(name string) liveOutput {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byName[name]
}

func (l *liveOutputs) update(name string, change func(*liveOutput)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	output := l.byName[name]
	change(&output)
	l.byName[name] = output
}

// pipeline returns the names of the outputs that are in the pipeline.
func (l *liveOutputs) pipeline() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var names []string
	for name, output := range l.byName {
		if output.inPipeline {
			names = append(names, name)
		}
	}
	return names
}

// keepOnly notes that all other outputs have left the pipeline.
func (l *liveOutputs) keepOnly(names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, output := range l.byName {
		output.inPipeline = slices.Contains(names, name)
		l.byName[name] = output
	}
}

// CursorsIn returns the sequence numbers at which outputs stand in a segment of readings. It does not read the file.
func (d *DB) CursorsIn(segment int64) []int64 {
	d.live.mu.Lock()
	defer d.live.mu.Unlock()
	var sequences []int64
	for _, output := range d.live.byName {
		if output.reached.Segment == segment {
			sequences = append(sequences, output.reached.Sequence)
		}
	}
	return sequences
}

// Selection returns the function that says which records an output takes. Until [Cursor.Select] is called, it takes
// all.
func (d *DB) Selection(output string) func(sdk.Record) bool {
	if selects := d.live.get(output).selects; selects != nil {
		return selects
	}
	return func(sdk.Record) bool { return true }
}
