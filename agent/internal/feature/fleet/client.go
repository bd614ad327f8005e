package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

const (
	// acceptTimeout is how long a member has to accept a call, and callTimeout how long to answer it.
	acceptTimeout = 3 * time.Second
	callTimeout   = 10 * time.Minute
)

var errTokenRefused = errors.New("it refuses this member's token; give all members the same `token` in [agent]")

// directory says who the members are, and how to reach them.
type directory interface {
	roster() peer.Roster
	contactOf(member string) (contact, bool)
}

// client is the [peer.Group] of a fleet. It calls the members over their API.
type client struct {
	members directory
	site    string
	// token returns the pipeline's token, which a reload can change.
	token func() string
	// transports is nil if no connection is kept.
	transports *transports
}

func (c client) Roster() peer.Roster { return c.members.roster() }

func (c client) Call(ctx context.Context, call peer.Call) (json.RawMessage, error) {
	target, ok := c.members.contactOf(call.Member)
	if !ok {
		return nil, peer.ErrNotMember
	}
	credential, err := target.credential(call.Member, c.token())
	if err != nil {
		return nil, err
	}
	call.Site = c.site
	body, err := json.Marshal(call)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("its answer took over %v", callTimeout))
	defer cancel()
	// A member that is frozen still accepts connections, but it sends no "100 Continue".
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	unaccepted := time.AfterFunc(acceptTimeout, func() {
		giveUp(fmt.Errorf("no answer from %s in %v", target.URL, acceptTimeout))
	})
	defer unaccepted.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { unaccepted.Stop() }})
	return post(ctx, c.transports.to(call.Member, target), target, credential, body)
}

// answersWithoutToken reports whether an agent runs at a contact that must not be sent the token.
// Anyone who writes to etcd may have chosen its address, so that must not choose the path too.
func answersWithoutToken(ctx context.Context, transport *http.Transport, target contact) bool {
	address, err := url.Parse(target.URL)
	if err != nil || target.URL != address.Scheme+"://"+address.Host {
		return false
	}
	_, err = post(ctx, transport, target, "", []byte("{}"))
	return errors.Is(err, errTokenRefused)
}

// post sends a call to a member, and returns the body of its answer.
func post(ctx context.Context, transport *http.Transport, target contact, credential string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.URL+peer.Route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// A call that gives up this soon anyway, as a pulse does, saves the round trip.
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > acceptTimeout {
		request.Header.Set("Expect", "100-continue")
	}
	request.Header.Set("Authorization", "Bearer "+credential)

	response, err := transport.RoundTrip(request)
	if err != nil {
		// The other connections to the member may be as dead as this one.
		transport.CloseIdleConnections()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if refused, ok := errors.AsType[*net.OpError](err); ok {
			return nil, fmt.Errorf("%s: %w", target.URL, refused.Err)
		}
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}

	switch response.StatusCode {
	case http.StatusOK:
		return answer, nil
	case http.StatusUnauthorized:
		return nil, errTokenRefused
	}
	var refusal struct{ Error string }
	if json.Unmarshal(answer, &refusal) == nil && refusal.Error != "" {
		return nil, errors.New(refusal.Error)
	}
	return nil, fmt.Errorf("%s answers %s", target.URL, response.Status)
}
