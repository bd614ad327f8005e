// Package view answers the questions about stored data: status, gaps, the roll call,
// reports, devices, alerts, corrections and the runs of streams.
//
// A [Folder] is one agent's data folder, or a copy of one. A [Site] is that folder together
// with every other store of its fleet, of which a lone agent has none. Each question is in a
// file of its own. Most are a method of Site, which finds the other stores (see stores.go),
// asks each for its part (see gather.go), and joins the parts with the folder's own.
package view

import (
	"context"
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Query selects points and a period, as a command's flags do.
type Query struct {
	api.Selection
	Points []string
	Period
}

// Site is an agent's data folder and those of its peers, seen as one.
type Site struct {
	Folder Folder
	Peers  peer.Group
}

// Folder is one data folder, and the agent that may be running on it.
type Folder struct {
	Settings func() config.Agent
	Billing  func() (config.Billing, error)
	// Live returns [api.ErrNotRunning] if no agent owns the folder.
	Live func(context.Context) (api.Status, error)
	// Sources returns every device of the pipeline as it is now, whichever agent polls it.
	Sources func(context.Context) ([]*sdk.Source, error)
	// Store is set inside the agent. Any other process opens the folder for each question.
	Store *store.Store
	// MaxRows bounds a report, unless it is 0.
	MaxRows int

	// holder is set if this is a copy of another store, on which no agent ever runs. It is the folder that keeps it.
	holder *Folder
	// Cursors must be set for a folder that answers a [PageRequest].
	Cursors *Cursors
}

func (f Folder) openReader() (*store.Reader, error) {
	if f.Store != nil {
		return f.Store.Reader(), nil
	}
	return store.OpenReader(f.Settings().DataDir)
}

// Read calls use with a reader of the store. Damage that the reader passed over is an error.
func (f Folder) Read(use func(*store.Reader) error) error {
	reader, err := f.openReader()
	if err != nil {
		return err
	}
	defer reader.Close()

	err = use(reader)
	damage := reader.Damage()
	if damage == nil || (err != nil && err.Error() == damage.Error()) {
		return err
	}
	return errors.Join(err, damage)
}

// readResult is [Folder.Read] for a function with a result. That is returned even beside an error for damage.
func readResult[T any](folder Folder, compute func(*store.Reader) (T, error)) (T, error) {
	var result T
	err := folder.Read(func(reader *store.Reader) error {
		var err error
		result, err = compute(reader)
		return err
	})
	return result, err
}
