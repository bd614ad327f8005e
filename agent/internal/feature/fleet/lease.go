package fleet

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTTL is how long a member may be silent before the others take its links.
	leaseTTL = 5 * time.Second
	// renewalTimeout is how long a renewal waits for its node before it looks for another.
	renewalTimeout = time.Second
)

var errLeaseExpired = errors.New("its lease has run out")

// lease is a lease in etcd, and the stream on which it is renewed. The client's own KeepAlive is not used, because it
// stays with a node that is silent, and does not tell when the request was sent that an answer belongs to.
type lease struct {
	nodes *failover
	id    clientv3.LeaseID

	// stream is nil until the first renewal, and after one has failed.
	stream      etcdserverpb.Lease_LeaseKeepAliveClient
	streamOn    *connection
	closeStream context.CancelFunc
}

func grantLease(ctx context.Context, nodes *failover) (*lease, error) {
	l := &lease{nodes: nodes}
	err := nodes.do(ctx, func(ctx context.Context, c *connection) error {
		response, err := c.client.Grant(ctx, int64(leaseTTL/time.Second))
		if err != nil {
			return err
		}
		l.id = response.ID
		return nil
	})
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return nil, errEtcdFull
	}
	return l, err
}

// renew returns a time at which the lease was alive, and from which it lasts for at least leaseTTL.
func (l *lease) renew(ctx context.Context, now func() time.Time) (time.Time, error) {
	var sentAt time.Time
	err := l.nodes.doWithin(ctx, renewalTimeout, func(ctx context.Context, c *connection) error {
		sentAt = now()
		err := l.exchange(ctx, c)
		if err == nil {
			return nil
		}
		// A late answer must not be taken for that to a later request.
		l.dropStream()
		return clientv3.ContextError(ctx, err)
	})
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return time.Time{}, errLeaseExpired
	}
	return sentAt, err
}

// exchange sends one renewal, and waits for its answer.
func (l *lease) exchange(ctx context.Context, c *connection) error {
	if l.streamOn != c {
		l.dropStream()
		if err := l.openStream(ctx, c); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, l.closeStream)()

	// If the stream has ended, Send says only that, and Recv says why.
	_ = l.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(l.id)})
	response, err := l.stream.Recv()
	if err != nil {
		return err
	}
	if response.TTL <= 0 {
		return rpctypes.ErrLeaseNotFound
	}
	return nil
}

// openStream opens a stream that has the token of ctx, and outlasts it.
func (l *lease) openStream(ctx context.Context, c *connection) error {
	streamCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := etcdserverpb.NewLeaseClient(c.client.ActiveConnection()).LeaseKeepAlive(streamCtx)
	if err != nil {
		cancel()
		return err
	}
	l.stream = stream
	l.streamOn = c
	l.closeStream = cancel
	return nil
}

func (l *lease) dropStream() {
	if l.stream != nil {
		l.closeStream()
	}
	l.stream = nil
	l.streamOn = nil
}

// revoke can be called while another goroutine renews.
func (l *lease) revoke(ctx context.Context) error {
	err := l.nodes.do(ctx, func(ctx context.Context, c *connection) error {
		_, err := c.client.Revoke(ctx, l.id)
		return err
	})
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return err
}
