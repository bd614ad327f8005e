//go:build linux

package main

import (
	"context"
	"sync/atomic"
	"time"
)

const maxDatabaseDowntime = 5 * time.Second

// databaseFaults disturbs one database, and the connections to it.
type databaseFaults struct {
	db      *database
	journal *journal
	timing  *timing
	// stopped is true from a stop until the server runs again.
	stopped atomic.Bool
}

func (f *databaseFaults) stopServer(context.Context) error {
	alreadyStopped := f.stopped.Swap(true)
	if alreadyStopped {
		return nil
	}

	f.journal.addFault("stop of " + f.db.name)
	f.db.server.Stop()
	f.timing.endAfter(f.timing.upTo(maxDatabaseDowntime), func() {
		defer f.stopped.Store(false)
		if err := f.db.server.Start(); err != nil {
			f.journal.addProblem("starting %s again: %v", f.db.name, err)
		}
	})
	return nil
}

func (f *databaseFaults) cutConnections(context.Context) error {
	f.journal.addFault("cut of the connections to " + f.db.name)
	f.db.proxy.cut()
	return nil
}

// loseAnswers may lose several answers in a row, since a database's client retries a write by itself.
func (f *databaseFaults) loseAnswers(context.Context) error {
	const maxLostAnswers = 3
	f.db.proxy.loseAnswers(1 + f.timing.random.IntN(maxLostAnswers))
	return nil
}
