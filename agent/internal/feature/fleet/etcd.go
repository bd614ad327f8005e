package fleet

import (
	"cmp"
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
	// patience is how long etcd has for a request.
	patience = 2 * time.Second
	// perTransaction is within etcd's default --max-txn-ops of 128, which counts nested ones too.
	perTransaction = 100
	perPage        = 5000
)

// The folders of a site's keys. Progress changes every second, and so is apart from what is watched.
const (
	watchedKeys  = "state/"
	cardKeys     = watchedKeys + "members/"
	aliveKeys    = watchedKeys + "alive/"
	claimKeys    = watchedKeys + "links/"
	concernKeys  = watchedKeys + "alerts/"
	progressKeys = "progress/"
)

// etcd is one connection, to one site's keys. After any error it is given up for a new one.
type etcd struct {
	*clientv3.Client
	prefix string
	// cause is gRPC's last error. The client reports a refused certificate or port as a timeout.
	cause atomic.Pointer[string]
}

func dial(c *config.Fleet, site string) (*etcd, error) {
	trust, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	e := &etcd{prefix: c.Prefix + url.PathEscape(site) + "/"}
	note := func(ctx context.Context, method string, q, a any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, q, a, conn, options...)
		if err != nil {
			e.cause.Store(new(status.Convert(err).Message()))
		}
		return err
	}
	e.Client, err = clientv3.New(clientv3.Config{
		Endpoints:   c.Endpoints,
		TLS:         trust,
		Username:    c.Username,
		Password:    c.Password,
		DialTimeout: patience,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(note)},
	})
	return e, e.explain(err)
}

func (e *etcd) explain(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if _, cause, found := strings.Cut(*cmp.Or(e.cause.Load(), new(string)), "desc = "); found {
		return errors.New(strings.Trim(cause, `"`))
	}
	return fmt.Errorf("no answer in %v", patience)
}

// within gives a request its time.
func within[A any](ctx context.Context, e *etcd, request func(context.Context) (A, error)) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := request(ctx)
	return answer, e.explain(err)
}

// load reads the site as of one revision.
func (e *etcd) load(ctx context.Context) (v *View, revision int64, err error) {
	v = newView()
	for from, end := e.prefix+watchedKeys, clientv3.GetPrefixRangeEnd(e.prefix+watchedKeys); ; {
		page, err := within(ctx, e, func(ctx context.Context) (*clientv3.GetResponse, error) {
			return e.Get(ctx, from, clientv3.WithRange(end), clientv3.WithLimit(perPage), clientv3.WithRev(revision))
		})
		if err != nil {
			return nil, 0, err
		}
		revision = cmp.Or(revision, page.Header.Revision)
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
func (e *etcd) apply(v *View, kv *mvccpb.KeyValue, deleted bool) (err error) {
	key := strings.TrimPrefix(string(kv.Key), e.prefix)
	if name, ok := strings.CutPrefix(key, cardKeys); ok {
		err = enter(v.cards, name, Card{}, kv.Value, deleted)
	} else if name, ok := strings.CutPrefix(key, aliveKeys); ok {
		err = enter(v.alive, name, presence{}, kv.Value, deleted)
	} else if name, ok := strings.CutPrefix(key, concernKeys); ok {
		err = enter(v.raised, name, Concern{revision: kv.ModRevision}, kv.Value, deleted)
	} else if link, ok := strings.CutPrefix(key, claimKeys); ok && kv.ModRevision > v.claims[link].revision {
		err = enter(v.claims, link, claim{revision: kv.ModRevision}, kv.Value, deleted)
	}
	if err != nil {
		return fmt.Errorf("the key %q is not one of Rollcall's; delete it: %w", kv.Key, err)
	}
	return nil
}

func enter[T any](all map[string]T, name string, value T, text []byte, deleted bool) error {
	if deleted {
		delete(all, name)
		return nil
	}
	err := json.Unmarshal(text, &value)
	all[name] = value
	return err
}

func (e *etcd) putting(key string, value any, options ...clientv3.OpOption) clientv3.Op {
	text, _ := json.Marshal(value) // names, numbers and times
	return clientv3.OpPut(e.prefix+key, string(text), options...)
}

// commit makes the changes if the conditions hold.
func (e *etcd) commit(ctx context.Context, conditions []clientv3.Cmp, changes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return within(ctx, e, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return e.Txn(ctx).If(conditions...).Then(changes...).Commit()
	})
}

func (e *etcd) put(ctx context.Context, key string, value any) error {
	_, err := e.commit(ctx, nil, e.putting(key, value))
	return err
}

// read leaves value alone, and returns the revision 0, if there is no such key.
func (e *etcd) read(ctx context.Context, key string, value any) (revision int64, err error) {
	found, err := within(ctx, e, func(ctx context.Context) (*clientv3.GetResponse, error) { return e.Get(ctx, e.prefix+key) })
	if err != nil || len(found.Kvs) == 0 {
		return 0, err
	}
	return found.Kvs[0].ModRevision, json.Unmarshal(found.Kvs[0].Value, value)
}

func (e *etcd) unchanged(key string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(e.prefix+key), "=", revision)}
}

// rewrite is a new claim for a link, or with no holder none. Its revision is that of the claim that it replaces.
type rewrite struct {
	link string
	claim
}

// rewrite makes each change whose link nobody has changed meanwhile, and returns
// those with their new revisions. After an error, others may have been made too.
func (e *etcd) rewrite(ctx context.Context, changes []rewrite) (made []rewrite, err error) {
	for chunk := range slices.Chunk(changes, perTransaction) {
		ops := make([]clientv3.Op, len(chunk))
		for i, c := range chunk {
			op := e.putting(claimKeys+c.link, c.claim)
			if c.Holder == "" {
				op = clientv3.OpDelete(e.prefix + claimKeys + c.link)
			}
			ops[i] = clientv3.OpTxn(e.unchanged(claimKeys+c.link, c.revision), []clientv3.Op{op}, nil)
		}
		answer, err := e.commit(ctx, nil, ops...)
		if err != nil {
			return made, err
		}
		for i, c := range chunk {
			c.revision = answer.Header.Revision
			if answer.Responses[i].GetResponseTxn().GetSucceeded() {
				made = append(made, c)
			}
		}
	}
	return made, nil
}
