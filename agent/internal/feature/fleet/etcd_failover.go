package fleet

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	// maxAttempts allows for a node that fails, and for an election after that.
	maxAttempts = 3
	// loginTimeout is long because etcd checks a password slowly on purpose, and all members may log in at once.
	loginTimeout = 5 * time.Second
)

// request is one attempt at something on one node. Its context has the token and the deadline.
type request func(ctx context.Context, c *connection) error

// failover sends all requests to one node of etcd, and changes to another when that one fails.
type failover struct {
	fleet *config.Fleet
	// current is nil until a node has been found, and after it has failed.
	current atomic.Pointer[connection]
	// token is nil until the first login. All nodes take the same token.
	token atomic.Pointer[string]
	// connecting and loggingIn are locks that a caller can stop waiting for.
	connecting *semaphore.Weighted
	loggingIn  *semaphore.Weighted
}

func newFailover(fleet *config.Fleet) *failover {
	return &failover{fleet: fleet, connecting: semaphore.NewWeighted(1), loggingIn: semaphore.NewWeighted(1)}
}

// close must be called only after every request has returned.
func (f *failover) close() {
	if c := f.current.Load(); c != nil {
		f.drop(c)
	}
}

// do makes a request, and repeats it on another node if its node fails. An attempt that failed may still have taken
// effect, so the request must be safe to repeat.
func (f *failover) do(ctx context.Context, send request) error {
	return f.doWithin(ctx, etcdTimeout, send)
}

// doWithin is like do, with another timeout for the first attempt.
func (f *failover) doWithin(ctx context.Context, timeout time.Duration, send request) error {
	for attempt := 1; ; attempt++ {
		c, err := f.connection(ctx)
		if err != nil {
			return err
		}
		err = f.sendLoggedIn(ctx, c, timeout, send)
		if err == nil || isRefusal(err) || ctx.Err() != nil {
			return c.explain(err)
		}
		f.drop(c)
		if attempt == maxAttempts {
			return c.explain(err)
		}
		timeout = etcdTimeout
	}
}

// connection returns the connection that is in use, or else makes one.
func (f *failover) connection(ctx context.Context) (*connection, error) {
	if err := f.connecting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.connecting.Release(1)
	if c := f.current.Load(); c != nil {
		return c, nil
	}
	c, err := connectToQuorum(ctx, f.fleet)
	if err != nil {
		return nil, err
	}
	f.current.Store(c)
	return c, nil
}

// drop closes a connection, which makes the other requests on it and the watch change nodes too.
func (f *failover) drop(c *connection) {
	if f.current.CompareAndSwap(c, nil) {
		c.close()
	}
}

// sendLoggedIn logs in only the first time, and when the token has expired.
func (f *failover) sendLoggedIn(ctx context.Context, c *connection, timeout time.Duration, send request) error {
	attempt := func(token *string) error {
		ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), timeout)
		defer cancel()
		if token != nil && *token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
		}
		return rpctypes.Error(send(ctx, c))
	}

	token := f.token.Load()
	hasPassword := f.fleet.Username != "" && f.fleet.Password != ""
	if !hasPassword {
		return attempt(nil)
	}
	if token != nil {
		if err := attempt(token); !isTokenRefused(err) {
			return err
		}
	}
	if err := f.logIn(ctx, c, token); err != nil {
		return err
	}
	return attempt(f.token.Load())
}

// logIn replaces a token, unless another request has done so meanwhile.
func (f *failover) logIn(ctx context.Context, c *connection, old *string) error {
	if err := f.loggingIn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.loggingIn.Release(1)
	if f.token.Load() != old {
		return nil
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), loginTimeout)
	defer cancel()
	response, err := c.client.Authenticate(ctx, f.fleet.Username, f.fleet.Password)
	if errors.Is(err, rpctypes.ErrAuthNotEnabled) {
		f.token.Store(new(""))
		return nil
	}
	if err != nil {
		return err
	}
	f.token.Store(&response.Token)
	return nil
}

func isTokenRefused(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) ||
		errors.Is(err, rpctypes.ErrAuthOldRevision) ||
		errors.Is(err, rpctypes.ErrUserEmpty)
}
