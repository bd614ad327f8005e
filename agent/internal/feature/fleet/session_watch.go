package fleet

import (
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var errNotPresent = errors.New("its lease has run out, or another agent has taken its name")

// viewWatcher keeps a member's view up to date for one session, with one watch after another.
type viewWatcher struct {
	session *session
	// changes is nil between two watches.
	changes   clientv3.WatchChan
	stopWatch func()
	// revision is that of the last change that the view has from etcd. The member's own writes can be ahead of it.
	revision int64
	// mustLoad says that the changes after revision cannot be had or used.
	mustLoad bool
}

// load replaces the view by what etcd holds now.
func (w *viewWatcher) load() error {
	s := w.session
	v, revision, err := s.etcd.loadView(s.ctx)
	if err != nil {
		return err
	}
	if err := s.repairMembers(v); err != nil {
		return err
	}
	w.revision = revision
	w.mustLoad = false
	s.revision = revision
	m := s.member
	s.published = v.cards[m.name()]
	m.mu.Lock()
	defer m.mu.Unlock()
	m.view = v
	return w.checkOwnKeys()
}

// resume starts a watch if there is none, and reports whether it did.
func (w *viewWatcher) resume() (bool, error) {
	if w.changes != nil {
		return false, nil
	}
	if w.mustLoad {
		if err := w.load(); err != nil {
			return false, err
		}
	}
	changes, stop, err := w.session.etcd.watch(w.session.ctx, w.revision)
	if err != nil {
		return false, err
	}
	w.changes = changes
	w.stopWatch = stop
	return true, nil
}

func (w *viewWatcher) stop() {
	if w.changes != nil {
		w.stopWatch()
		w.changes = nil
	}
}

// receive takes what has come from changes, and reports whether that can change what the member should do. A watch that
// has ended is no error, since that happens at every change of node.
func (w *viewWatcher) receive(response clientv3.WatchResponse, isOpen bool) (bool, error) {
	if !isOpen || response.Err() != nil {
		w.stop()
		// etcd may come back from an old snapshot that has this member's lease, and no watch would tell of that.
		w.mustLoad = true
		return false, nil //nolint:nilerr // The next watch makes up for it.
	}
	matters, err := w.apply(response.Events)
	if err != nil {
		w.stop()
		w.mustLoad = true
	}
	return matters, err
}

func (w *viewWatcher) apply(events []*clientv3.Event) (bool, error) {
	s := w.session
	m := s.member
	m.mu.Lock()
	defer m.mu.Unlock()

	matters := false
	for _, event := range events {
		name, isCard := strings.CutPrefix(string(event.Kv.Key), s.etcd.prefix+cardKeys)
		before := m.view.cards[name]
		if err := s.etcd.apply(m.view, event.Kv, event.Type == clientv3.EventTypeDelete); err != nil {
			return false, err
		}
		w.revision = event.Kv.ModRevision
		s.revision = max(s.revision, w.revision)
		// A member of an earlier version writes the same card again and again.
		matters = matters || !isCard || !before.equal(m.view.cards[name])
	}
	return matters, w.checkOwnKeys()
}

// checkOwnKeys looks at what etcd has of this member. The caller holds the member's lock.
func (w *viewWatcher) checkOwnKeys() error {
	s := w.session
	m := s.member
	// A write that a failed node has held back can overwrite a later one.
	if inEtcd := m.view.cards[m.name()]; inEtcd.revision > s.published.revision {
		s.published = inEtcd
	}
	// The watch can be behind the member's own writes.
	m.view.cards[m.name()] = s.card
	if m.view.alive[m.name()].Run != m.runID {
		return errNotPresent
	}
	return nil
}
