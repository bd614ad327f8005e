//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// queryStore runs `rollcall query` with these further arguments.
func queryStore(site rig.Site, args ...string) ([]rig.Line, error) {
	args = append([]string{"query", "-c", readerPipelineFile, "--json", "--outages"}, args...)
	answer := site.Do(args...)
	if answer.Status != 0 {
		return nil, fmt.Errorf("rollcall query exited with %d: %s", answer.Status, answer.Stderr)
	}
	return rig.Lines(answer.Stdout)
}

// watchStore queries the newest records until ctx ends, and returns each revision that it saw.
func watchStore(ctx context.Context, site rig.Site, journal *journal) []rig.Line {
	const queryInterval = 500 * time.Millisecond
	type identity struct {
		kind, device string
		slot, from   time.Time
		revision     int
	}

	var seen []rig.Line
	known := map[identity]bool{}
	for ctx.Err() == nil {
		lines, err := queryStore(site, "--from", "-3s")
		if err != nil {
			journal.addProblem("during the storm: %v", err)
		}
		for _, line := range lines {
			id := identity{kind: line.Kind, device: line.Device, slot: line.Slot, from: line.From, revision: line.Revision}
			if !known[id] {
				known[id] = true
				seen = append(seen, line)
			}
		}
		time.Sleep(queryInterval)
	}
	return seen
}

// readEvidence returns what the store and each output hold, and what the devices really measured.
func readEvidence(ctx context.Context, w *world) (check.Evidence, error) {
	evidence := check.Evidence{
		Truth: w.truth,
		Rope:  func(first int64, dst []int16) { w.rope.Fill(0, first, dst) },
	}

	var err error
	evidence.Store, err = queryStore(w.site)
	if err != nil {
		return evidence, err
	}
	evidence.Runs, err = w.site.Runs()
	if err != nil {
		return evidence, err
	}
	evidence.File, err = os.ReadFile(filepath.Join(w.site.Dir, outputFile))
	if err != nil {
		return evidence, err
	}
	evidence.Influx, err = readInflux(w.influx)
	if err != nil {
		return evidence, err
	}

	db := w.mongo.Client().Database(databaseName)
	evidence.Mongo, err = readMongo(ctx, db)
	if err != nil {
		return evidence, err
	}
	evidence.Blocks, err = findAll[check.Block](ctx, db, "blocks")
	return evidence, err
}
