package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// The calls between members, besides those of package view.
const (
	callRead    = "read"
	callHistory = "history"
	callRuns    = "runs"
)

// advertised returns the console's address as another machine needs it. For one
// that listens on all addresses, that is the one from which etcd is reached.
func (e *Engine) advertised() string {
	c := e.First.Config
	console, _ := url.Parse(e.console) // the server has made it
	listen, _, err := net.SplitHostPort(c.Agent.Listen)
	if c.Fleet.Advertise != "" || err != nil || listen != "" && !net.ParseIP(listen).IsUnspecified() {
		return cmp.Or(c.Fleet.Advertise, console.Host)
	}
	name, _ := os.Hostname() // with none, the others name the member as unreachable
	etcd := c.Fleet.Endpoints[0]
	if route, err := net.DialTimeout("udp", etcd[strings.LastIndex(etcd, "/")+1:], time.Second); err == nil { // which sends nothing
		if ip := route.LocalAddr().(*net.UDPAddr).IP; !ip.IsLoopback() {
			name = ip.String()
		}
		route.Close()
	}
	return net.JoinHostPort(name, console.Port())
}

// Relay puts a command's call to another member.
func (s *service) Relay(ctx context.Context, c fleet.Call, _ api.Tell) (json.RawMessage, error) {
	if s.peers == nil {
		return nil, api.WrongCall("the running pipeline has no [fleet] table")
	}
	return s.peers.Call(ctx, c)
}

// answer takes another member's call, and never passes it on.
func (h *share) answer(ctx context.Context, local view.Local, c fleet.Call) (any, error) {
	if own := h.First.Config; c.Site != own.Agent.Site || c.Member != own.Fleet.Member {
		return nil, api.WrongCall(fmt.Sprintf("its address leads to %s; set its `listen` in [agent] to one that the other machines reach", own.Fleet.Member))
	}
	switch c.Name {
	case view.CallStatus:
		return local.Status(ctx)
	case callRead:
		return serve(ctx, c, func(ctx context.Context, q api.ReadRequest) (api.ReadResult, error) {
			return h.read(ctx, q, func(d *Device) bool { return h.ownLink(d) == nil })
		})
	case callHistory:
		return serve(ctx, c, h.lendLog)
	case callRuns:
		return serve(ctx, c, h.runs)
	case view.CallCorrections:
		return local.Corrections(ctx)
	case view.CallKeepCorrection:
		return serve(ctx, c, local.KeepCorrection)
	case view.CallAlerts:
		return serve(ctx, c, local.Alerts)
	case view.CallTracks, view.CallExcerpts, view.CallDevice:
		select { // so that looking never starves collecting
		case h.looking <- struct{}{}:
			defer func() { <-h.looking }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		switch c.Name {
		case view.CallTracks:
			return serve(ctx, c, local.Tracks)
		case view.CallDevice:
			return serve(ctx, c, func(ctx context.Context, q view.DeviceQuestion) (view.DevicePart, error) {
				return local.DevicePart(ctx, h.current().sources(), q)
			})
		}
		return serve(ctx, c, local.Excerpts)
	}
	return nil, api.WrongCall(fmt.Sprintf("it does not know the call %q; run the same version on all members", c.Name))
}

func serve[Q, A any](ctx context.Context, c fleet.Call, do func(context.Context, Q) (A, error)) (any, error) {
	var q Q
	if err := json.Unmarshal(c.Question, &q); err != nil {
		return nil, api.WrongCall("reading the question: " + err.Error())
	}
	return do(ctx, q)
}

// via returns the member that has a link open, or "" if this agent may use it.
func (s *service) via(link string) (member string, err error) {
	switch {
	case s.peers == nil || s.share != nil && s.share.polls(link):
		return "", nil
	case s.share == nil:
		return fleet.Via(s.peers, link)
	}
	if holder, _ := s.peers.Holder(link); holder != "" && holder != s.First.Config.Fleet.Member {
		return holder, nil
	} else if s.share.Chart().Links[link] != nil {
		return "", fleet.ErrAdrift
	}
	return "", nil
}

// Guard keeps a tool from the links that via gives to another member.
func Guard(via func(link string) (string, error), borrow host.Borrow) host.Borrow {
	return func(ctx context.Context, link string, want time.Duration, use func(time.Duration) error) error {
		return borrow(ctx, link, want, func(timeout time.Duration) error {
			if member, err := via(link); err != nil {
				return api.WrongCall(fmt.Sprintf("%s: %v", link, err))
			} else if member != "" {
				return api.WrongCall(fmt.Sprintf("the member %s has %s open; run the command there", member, link))
			}
			return use(timeout)
		})
	}
}
