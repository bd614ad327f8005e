package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	etcdTimeout = 2 * time.Second
	// maxTransactionOps is within etcd's default --max-txn-ops of 128, which counts nested operations too.
	maxTransactionOps = 100
	keysPerPage       = 5000
)

// etcd is one connection to etcd, for one site's keys. After any error it is closed and a new one is made.
type etcd struct {
	client *clientv3.Client
	prefix string
	// lastGRPCError is kept because the client reports a refused certificate or port as a timeout.
	lastGRPCError atomic.Pointer[string]
}

func dial(c *config.Fleet, site string) (*etcd, error) {
	tlsConfig, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	e := &etcd{prefix: c.Prefix + url.PathEscape(site) + "/"}
	e.client, err = clientv3.New(clientv3.Config{
		Endpoints:   c.Endpoints,
		TLS:         tlsConfig,
		Username:    c.Username,
		Password:    c.Password,
		DialTimeout: etcdTimeout,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(e.keepGRPCError)},
	})
	if err != nil {
		return nil, e.explain(err)
	}
	return e, nil
}

func (e *etcd) close() { e.client.Close() }

// keepGRPCError is a [grpc.UnaryClientInterceptor].
func (e *etcd) keepGRPCError(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil {
		e.lastGRPCError.Store(new(status.Convert(err).Message()))
	}
	return err
}

// explain replaces a timeout by its cause, where that is known.
func (e *etcd) explain(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if last := e.lastGRPCError.Load(); last != nil {
		if _, cause, ok := strings.Cut(*last, "desc = "); ok {
			return errors.New(strings.Trim(cause, `"`))
		}
	}
	return fmt.Errorf("no answer in %v", etcdTimeout)
}

func (e *etcd) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := e.client.Get(ctx, key, options...)
	return response, e.explain(err)
}

// commit makes the changes if the conditions hold.
func (e *etcd) commit(ctx context.Context, conditions []clientv3.Cmp, changes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := e.client.Txn(ctx).If(conditions...).Then(changes...).Commit()
	return response, e.explain(err)
}

func (e *etcd) grantLease(ctx context.Context) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := e.client.Grant(ctx, int64(leaseTTL/time.Second))
	if err != nil {
		return 0, e.explain(err)
	}
	return response.ID, nil
}

func (e *etcd) renewLease(ctx context.Context, lease clientv3.LeaseID) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	_, err := e.client.KeepAliveOnce(ctx, lease)
	return e.explain(err)
}

func (e *etcd) revokeLease(ctx context.Context, lease clientv3.LeaseID) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	_, err := e.client.Revoke(ctx, lease)
	return e.explain(err)
}

// watch reports the changes to a site after a revision.
func (e *etcd) watch(ctx context.Context, after int64) clientv3.WatchChan {
	return e.client.Watch(clientv3.WithRequireLeader(ctx), e.prefix+watchedKeys, clientv3.WithPrefix(), clientv3.WithRev(after+1))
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

// apply enters a key's new value in a view, or its deletion.
func (e *etcd) apply(v *view, kv *mvccpb.KeyValue, deleted bool) error {
	key := strings.TrimPrefix(string(kv.Key), e.prefix)
	var err error
	switch {
	case strings.HasPrefix(key, cardKeys):
		err = updateEntry(v.cards, key[len(cardKeys):], card{}, kv.Value, deleted)
	case strings.HasPrefix(key, aliveKeys):
		err = updateEntry(v.alive, key[len(aliveKeys):], presence{}, kv.Value, deleted)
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
	response, err := e.get(ctx, e.prefix+key)
	if err != nil || len(response.Kvs) == 0 {
		return 0, err
	}
	kv := response.Kvs[0]
	return kv.ModRevision, json.Unmarshal(kv.Value, value)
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
			ops[i] = clientv3.OpTxn(e.ifUnchanged(key, change.claim.revision), []clientv3.Op{op}, nil)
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
