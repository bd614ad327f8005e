package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	etcdTimeout = 2 * time.Second
	// maxTransactionOps is within etcd's default --max-txn-ops of 128, which counts nested operations too.
	maxTransactionOps = 100
	keysPerPage       = 5000
)

// etcd reads and writes one site's keys.
type etcd struct {
	nodes  *failover
	prefix string
}

// newEtcd connects only when it is first used.
func newEtcd(c *config.Fleet, site string) *etcd {
	return &etcd{nodes: newFailover(c), prefix: c.Prefix + url.PathEscape(site) + "/"}
}

func (e *etcd) close() { e.nodes.close() }

func (e *etcd) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	var response *clientv3.GetResponse
	err := e.nodes.do(ctx, func(ctx context.Context, c *connection) (err error) {
		response, err = c.client.Get(ctx, key, options...)
		return err
	})
	return response, err
}

// commit makes the changes if the conditions hold. When a node fails just after it has made them, they are tried again
// on another, and so can be reported as not made. The watch then shows them.
func (e *etcd) commit(ctx context.Context, conditions []clientv3.Cmp, changes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	var response *clientv3.TxnResponse
	err := e.nodes.do(ctx, func(ctx context.Context, c *connection) (err error) {
		response, err = c.client.Txn(ctx).If(conditions...).Then(changes...).Commit()
		return err
	})
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return nil, errEtcdFull
	}
	return response, err
}

// checkWritable returns the error that a write would get, and writes nothing.
func (e *etcd) checkWritable(ctx context.Context) error {
	const impossibleRevision = -1
	_, err := e.commit(ctx, e.ifUnchanged(cardKeys, impossibleRevision), e.putOp(cardKeys, nil))
	return err
}

// watch reports the changes to a site after a revision, until stop is called or its node is given up.
func (e *etcd) watch(ctx context.Context, after int64) (changes clientv3.WatchChan, stop func(), err error) {
	err = e.nodes.do(ctx, func(attempt context.Context, c *connection) error {
		// A watch takes an expired token for a lack of permission, whereas a read has the token renewed.
		if _, err := c.client.Get(attempt, e.prefix+watchedKeys); err != nil {
			return err
		}
		// The client's own watcher could use a stream that has an earlier token.
		watcher := clientv3.NewWatcher(c.client)
		watchCtx, cancel := context.WithCancel(context.WithoutCancel(attempt))
		stopFollowingClient := context.AfterFunc(c.client.Ctx(), cancel)
		stop = func() {
			stopFollowingClient()
			cancel()
			watcher.Close()
		}
		stopWaiting := context.AfterFunc(attempt, cancel)
		changes = watcher.Watch(watchCtx, e.prefix+watchedKeys, clientv3.WithPrefix(), clientv3.WithRev(after+1))
		if !stopWaiting() {
			stop()
			return attempt.Err()
		}
		return nil
	})
	return changes, stop, err
}

// loadView reads the site as of one revision, and returns that too.
func (e *etcd) loadView(ctx context.Context) (*view, int64, error) {
	v := newView()
	var revision int64
	from := e.prefix + watchedKeys
	end := clientv3.GetPrefixRangeEnd(from)
	for {
		page, err := e.get(ctx, from, clientv3.WithRange(end), clientv3.WithLimit(keysPerPage), clientv3.WithRev(revision))
		if err != nil {
			return nil, 0, err
		}
		if revision == 0 {
			revision = page.Header.Revision
		}
		for _, kv := range page.Kvs {
			if err := e.apply(v, kv, false); err != nil {
				return nil, 0, err
			}
			from = string(kv.Key) + "\x00"
		}
		if !page.More {
			return v, revision, nil
		}
	}
}

// loadMembers returns a view that has only the cards and the leases.
func (e *etcd) loadMembers(ctx context.Context) (*view, error) {
	v := newView()
	for _, keys := range []string{cardKeys, aliveKeys} {
		response, err := e.get(ctx, e.prefix+keys, clientv3.WithPrefix())
		if err != nil {
			return nil, err
		}
		for _, kv := range response.Kvs {
			if err := e.apply(v, kv, false); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

// apply enters a key's new value in a view, or its deletion.
func (e *etcd) apply(v *view, kv *mvccpb.KeyValue, deleted bool) error {
	key := strings.TrimPrefix(string(kv.Key), e.prefix)
	var err error
	switch {
	case strings.HasPrefix(key, cardKeys):
		err = updateEntry(v.cards, key[len(cardKeys):], card{revision: kv.ModRevision}, kv.Value, deleted)
	case strings.HasPrefix(key, aliveKeys):
		err = updateEntry(v.alive, key[len(aliveKeys):], presence{}, kv.Value, deleted)
	case strings.HasPrefix(key, forgottenKeys):
		err = updateEntry(v.forgotten, key[len(forgottenKeys):], time.Time{}, kv.Value, deleted)
	case strings.HasPrefix(key, alertKeys):
		err = updateEntry(v.raised, key[len(alertKeys):], fleetAlert{revision: kv.ModRevision}, kv.Value, deleted)
	case strings.HasPrefix(key, claimKeys):
		// The member enters its own claims in the view at once, so the watch can report a claim that is older than the
		// view's.
		link := key[len(claimKeys):]
		if kv.ModRevision > v.claims[link].revision {
			err = updateEntry(v.claims, link, claim{revision: kv.ModRevision}, kv.Value, deleted)
		}
	}
	if err != nil {
		return fmt.Errorf("the key %q is not one of Rollcall's; delete it: %w", kv.Key, err)
	}
	return nil
}

// updateEntry deletes an entry, or sets it to value with the JSON text decoded into it.
func updateEntry[T any](entries map[string]T, name string, value T, text []byte, deleted bool) error {
	if deleted {
		delete(entries, name)
		return nil
	}
	err := json.Unmarshal(text, &value)
	entries[name] = value
	return err
}

// read decodes a key into value, and returns its revision. If there is no such key, that is 0.
func (e *etcd) read(ctx context.Context, key string, value any) (int64, error) {
	entry, err := e.readEntry(ctx, key, value)
	return entry.GetModRevision(), err
}

// readEntry is like read, and returns all that etcd has of the key. If there is no such key, that is empty.
func (e *etcd) readEntry(ctx context.Context, key string, value any) (*mvccpb.KeyValue, error) {
	response, err := e.get(ctx, e.prefix+key)
	if err != nil || len(response.Kvs) == 0 {
		return &mvccpb.KeyValue{}, err
	}
	entry := response.Kvs[0]
	return entry, json.Unmarshal(entry.Value, value)
}

func (e *etcd) put(ctx context.Context, key string, value any) error {
	_, err := e.commit(ctx, nil, e.putOp(key, value))
	return err
}

func (e *etcd) putOp(key string, value any, options ...clientv3.OpOption) clientv3.Op {
	// The values hold only names, numbers and times, which always marshal.
	text, _ := json.Marshal(value)
	return clientv3.OpPut(e.prefix+key, string(text), options...)
}

func (e *etcd) deleteOp(key string) clientv3.Op { return clientv3.OpDelete(e.prefix + key) }

// ifUnchanged is the condition that a key is still at a revision. A key that does not exist is at 0.
func (e *etcd) ifUnchanged(key string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(e.prefix+key), "=", revision)}
}

// claimChange is a new claim for a link. One with no holder deletes the link's claim.
// Its revision is that of the claim that it replaces.
type claimChange struct {
	link  string
	claim claim
	// lostHolder is the member that the link is taken from, or "". The change is not made if that one has come back,
	// since it then polls the link by its old claim.
	lostHolder string
}

// writeClaims makes each change whose claim no other member has changed meanwhile, and returns the changes that it
// made, with their new revisions. After an error, further changes may have been made too.
func (e *etcd) writeClaims(ctx context.Context, changes []claimChange) ([]claimChange, error) {
	var made []claimChange
	for chunk := range slices.Chunk(changes, maxTransactionOps) {
		ops := make([]clientv3.Op, len(chunk))
		for i, change := range chunk {
			key := claimKeys + change.link
			op := e.putOp(key, change.claim)
			if change.claim.Holder == "" {
				op = e.deleteOp(key)
			}
			conditions := e.ifUnchanged(key, change.claim.revision)
			if change.lostHolder != "" {
				conditions = append(conditions, e.ifUnchanged(aliveKeys+change.lostHolder, 0)...)
			}
			ops[i] = clientv3.OpTxn(conditions, []clientv3.Op{op}, nil)
		}
		response, err := e.commit(ctx, nil, ops...)
		if err != nil {
			return made, err
		}
		for i, change := range chunk {
			if response.Responses[i].GetResponseTxn().GetSucceeded() {
				change.claim.revision = response.Header.Revision
				made = append(made, change)
			}
		}
	}
	return made, nil
}
