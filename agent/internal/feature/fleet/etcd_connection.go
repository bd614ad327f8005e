package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// probeInterval is the pause before a node that has no leader is asked again.
const probeInterval = 100 * time.Millisecond

// connection leads to one node of etcd. Given several, etcd's client would take turns among all that accept
// connections, even one that is frozen or has lost its quorum.
type connection struct {
	endpoint string
	tls      *tls.Config
	client   *clientv3.Client
	// lastGRPCError is kept because the client reports a refused certificate or port as a timeout.
	lastGRPCError atomic.Pointer[string]
}

// connectToQuorum asks every endpoint at once, and returns a connection to the first that proves to have a quorum.
func connectToQuorum(ctx context.Context, fleet *config.Fleet) (*connection, error) {
	tlsConfig, err := fleet.TLS.Load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()

	var first atomic.Pointer[connection]
	failures := make([]error, len(fleet.Endpoints))
	var probing sync.WaitGroup
	for i, endpoint := range fleet.Endpoints {
		probing.Go(func() {
			c, err := connect(endpoint, tlsConfig)
			if err != nil {
				failures[i] = err
				return
			}
			failures[i] = c.awaitQuorum(ctx, fleet.Prefix)
			if failures[i] == nil && first.CompareAndSwap(nil, c) {
				cancel()
				return
			}
			c.close()
		})
	}
	probing.Wait()
	if c := first.Load(); c != nil {
		return c, nil
	}
	return nil, joinDistinct(failures)
}

// joinDistinct returns one line that has each of the errors' texts once.
func joinDistinct(failures []error) error {
	var texts []string
	for _, err := range failures {
		if !slices.Contains(texts, err.Error()) {
			texts = append(texts, err.Error())
		}
	}
	return errors.New(strings.Join(texts, "; "))
}

func connect(endpoint string, tlsConfig *tls.Config) (*connection, error) {
	c := &connection{endpoint: endpoint, tls: tlsConfig}
	var err error
	// The client is not given the password, since it would log in again for every stream.
	c.client, err = clientv3.New(clientv3.Config{
		Endpoints:       []string{endpoint},
		TLS:             tlsConfig,
		MaxUnaryRetries: 1,
		Logger:          zap.NewNop(),
		DialOptions:     []grpc.DialOption{grpc.WithChainUnaryInterceptor(c.keepGRPCError)},
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// close also ends the requests and streams that use the connection.
func (c *connection) close() { c.client.Close() }

// url returns the node's endpoint with its scheme.
func (c *connection) url() string {
	switch {
	case strings.Contains(c.endpoint, "://"):
		return c.endpoint
	case c.tls != nil:
		return "https://" + c.endpoint
	}
	return "http://" + c.endpoint
}

// awaitQuorum reads a key until the node answers. A refusal is an answer too, because a node agrees with a quorum on
// what is current before it looks at who asks.
func (c *connection) awaitQuorum(ctx context.Context, prefix string) error {
	for {
		_, err := c.client.Get(clientv3.WithRequireLeader(ctx), prefix+watchedKeys)
		if err == nil || isRefusal(err) {
			return nil
		}
		select {
		case <-time.After(probeInterval):
		case <-ctx.Done():
			return c.explain(err)
		}
	}
}

// keepGRPCError is a [grpc.UnaryClientInterceptor].
func (c *connection) keepGRPCError(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil {
		c.lastGRPCError.Store(new(status.Convert(err).Message()))
	}
	return err
}

// explain replaces a timeout by its cause, where that is known.
func (c *connection) explain(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if last := c.lastGRPCError.Load(); last != nil {
		if _, cause, ok := strings.Cut(*last, "desc = "); ok {
			return errors.New(strings.Trim(cause, `"`))
		}
	}
	return fmt.Errorf("no answer in %v", etcdTimeout)
}

// isRefusal reports whether an error is etcd's answer, which every other node would give too.
func isRefusal(err error) bool {
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	ofOneNode := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unknown, codes.Internal}
	return !slices.Contains(ofOneNode, code) && !errors.Is(err, rpctypes.Error(rpctypes.ErrGRPCNotSupportedForLearner))
}
