package service

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// callFormerBacklog is the name of the call by which the keepers of a former store agree on who sends its backlog.
const callFormerBacklog = "former-backlog"

// PeerFormerBacklog takes a store's id, and says how this agent stands with that store's backlog.
var PeerFormerBacklog = NewHandler(peerCall(callFormerBacklog, NeedsAgent), formerBacklogForPeer)

// KeeperState is what one member can send of a former store, and what it knows to have been sent.
type KeeperState struct {
	// Copy is nil if the member keeps none. Oldest is the position at which the copy's readings begin.
	Copy   *copies.Info
	Oldest store.Position
	// Outputs are those of the member's pipeline.
	Outputs []string
	// Sent is by output. Sending says that the member is sending more right now.
	Sent    map[string]SentRange
	Sending bool
}

// SentRange is the part of a former store's backlog that an output has been sent.
type SentRange struct {
	// From is the position of the readings at which sending began, which is after the cursor if the copy lacked some.
	From store.Position  `json:"from"`
	To   store.Positions `json:"to"`
}

// compare orders two ranges by how much they leave to send. One that began too late has to be sent again.
func (r SentRange) compare(other SentRange) int {
	return cmp.Or(
		other.From.Compare(r.From),
		r.To[store.Readings].Compare(other.To[store.Readings]),
		r.To[store.Events].Compare(other.To[store.Events]),
	)
}

// formerProgress is the content of its file, and which store is being sent. It is safe for concurrent use.
type formerProgress struct {
	mu      sync.Mutex
	file    *formerProgressFile // nil until it is read
	sending string
}

type formerProgressFile struct {
	// Sent is by store, and then by output.
	Sent map[string]map[string]SentRange `json:"sent"`
}

func formerProgressPath(dataDir string) string {
	return datadir.Dir(dataDir).Path(datadir.FormerBacklogsFile)
}

// load must be called with p.mu held. Without the file, a backlog is sent again unless another keeper knows better.
func (p *formerProgress) load(dataDir string) error {
	if p.file != nil {
		return nil
	}
	file := &formerProgressFile{Sent: map[string]map[string]SentRange{}}
	err := datadir.ReadJSON(formerProgressPath(dataDir), file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !sqlite.IsDamage(err) {
		return err
	}
	p.file = file
	return nil
}

func (p *formerProgress) of(dataDir, id string) (sent map[string]SentRange, sending bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(dataDir); err != nil {
		return nil, false, err
	}
	return maps.Clone(p.file.Sent[id]), p.sending == id, nil
}

// advance notes a range unless a better one is known. If the file cannot be written, the range is still remembered.
func (p *formerProgress) advance(dataDir, id, output string, sent SentRange) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(dataDir); err != nil {
		return err
	}
	if known, ok := p.file.Sent[id][output]; ok && known.compare(sent) >= 0 {
		return nil
	}
	if p.file.Sent[id] == nil {
		p.file.Sent[id] = map[string]SentRange{}
	}
	p.file.Sent[id][output] = sent
	return datadir.WriteAtomically(formerProgressPath(dataDir), datadir.EncodeJSON(p.file))
}

func (p *formerProgress) setSending(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sending = id
}

func formerBacklogForPeer(_ context.Context, s *Service, id string, _ api.Progress) (KeeperState, error) {
	return s.keeperState(id)
}

func (s *Service) keeperState(id string) (KeeperState, error) {
	dataDir := s.Settings().DataDir
	sent, sending, err := s.formerProgress.of(dataDir, id)
	if err != nil {
		return KeeperState{}, err
	}
	state := KeeperState{Sent: sent, Sending: sending, Outputs: slices.Sorted(maps.Keys(s.agent.Outputs.Deliveries()))}

	held, err := copies.List(dataDir)
	index := slices.IndexFunc(held, func(info copies.Info) bool { return info.Store == id })
	if err != nil || index < 0 {
		return state, err
	}
	state.Copy = &held[index]
	err = readCopy(dataDir, id, func(reader *store.Reader) error {
		oldest, hasReadings := reader.OldestReadings()
		state.Oldest = oldest
		if !hasReadings {
			state.Oldest = state.Copy.End
		}
		return nil
	})
	return state, err
}

func readCopy(dataDir, id string, use func(*store.Reader) error) error {
	dir, err := copies.Dir(dataDir, id)
	if err != nil {
		return err
	}
	reader, err := store.OpenReader(dir)
	if err != nil {
		return err
	}
	defer reader.Close()
	return use(reader)
}

// chooseSender returns the member that should send a backlog to an output, or "" if none should begin now. It is the
// one with the best copy. cursor is where the backlog's readings begin.
func chooseSender(keepers map[string]KeeperState, output string, cursor store.Position) string {
	var sender string
	for _, name := range slices.Sorted(maps.Keys(keepers)) {
		keeper := keepers[name]
		if keeper.Sending {
			return ""
		}
		canSend := keeper.Copy != nil && slices.Contains(keeper.Outputs, output)
		if canSend && (sender == "" || keeper.hasMoreThan(keepers[sender], cursor)) {
			sender = name
		}
	}
	return sender
}

func (k KeeperState) hasMoreThan(other KeeperState, cursor store.Position) bool {
	if k.Copy.Damaged != other.Copy.Damaged {
		return other.Copy.Damaged
	}
	return cmp.Or(other.start(cursor).Compare(k.start(cursor)), k.Copy.Compare(*other.Copy)) > 0
}

// start returns the first position of a backlog's readings that the copy has.
func (k KeeperState) start(cursor store.Position) store.Position {
	if cursor.Before(k.Oldest) {
		return k.Oldest
	}
	return cursor
}
