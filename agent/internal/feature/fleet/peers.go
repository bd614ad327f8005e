package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"
)

const (
	// Route is where a member takes the calls of the others.
	Route = "/api/v1/fleet"
	// peerPatience is how long a member has to take a call up, and longestCall to answer it.
	peerPatience, longestCall = 3 * time.Second, 10 * time.Minute
)

// Call is a question for one member.
type Call struct {
	Site     string          `json:"site"`
	Member   string          `json:"member"`
	Name     string          `json:"name"`
	Question json.RawMessage `json:"question"`
}

// Peers is a way to the other members.
type Peers interface {
	Roster() Roster
	Call(ctx context.Context, c Call) (json.RawMessage, error)
}

// Sight is what is known of a fleet.
type Sight interface {
	Roster() Roster
	// Holder returns the running member that has a link open, or "", and whether the link is the fleet's at all.
	Holder(link string) (member string, known bool)
}

// Client calls members over their API.
type Client struct {
	Sight
	Token func() string
}

// Call implements [Peers].
func (c Client) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	roster := c.Roster()
	at := slices.IndexFunc(roster.Peers, func(p Peer) bool { return p.Name == call.Member })
	call.Site = roster.Site
	if at < 0 {
		return nil, errors.New("it is not a member")
	}
	contact := roster.Peers[at].Contact
	credential, err := contact.credential(call.Member, c.Token())
	if err != nil {
		return nil, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// A member that is frozen still accepts connections, but sends no "100 Continue".
	silent := time.AfterFunc(peerPatience, func() { giveUp(fmt.Errorf("no answer from %s in %v", contact.URL, peerPatience)) })
	defer silent.Stop()
	defer time.AfterFunc(longestCall, func() { giveUp(fmt.Errorf("its answer took over %v", longestCall)) }).Stop()
	body, _ := json.Marshal(call) // its question has been marshaled
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { silent.Stop() }}),
		http.MethodPost, contact.URL+Route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type":  {"application/json"},
		"Expect":        {"100-continue"},
		"Authorization": {"Bearer " + credential},
	}
	// A transport of its own, so that no proxy from the environment sees the token.
	response, err := (&http.Transport{
		DisableKeepAlives:     true,
		ExpectContinueTimeout: peerPatience,
		TLSClientConfig:       contact.trust(),
	}).RoundTrip(request)
	if refused, ok := errors.AsType[*net.OpError](err); ok && ctx.Err() == nil {
		return nil, fmt.Errorf("%s: %w", contact.URL, refused.Err)
	} else if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	var refusal struct{ Error string }
	switch {
	case err != nil || response.StatusCode == http.StatusOK:
		return answer, err
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errors.New("it refuses this member's token; give all members the same `token` in [agent]")
	case json.Unmarshal(answer, &refusal) == nil && refusal.Error != "":
		return nil, errors.New(refusal.Error)
	}
	return nil, fmt.Errorf("%s answers %s", contact.URL, response.Status)
}

// Ask puts a question to one member.
func Ask[A any](ctx context.Context, p Peers, member, name string, question any) (answer A, err error) {
	text, err := json.Marshal(question)
	if err == nil {
		text, err = p.Call(ctx, Call{Member: member, Name: name, Question: text})
	}
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}

// Absent is a member that has not answered.
type Absent struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
}

// Unreachable is the members whose records an answer lacks.
type Unreachable []Absent

func (u Unreachable) Error() string {
	text := "this lacks the records of members that could not be reached:"
	for _, a := range u {
		text += fmt.Sprintf("\n  %s: %s", a.Member, a.Reason)
	}
	return text
}

// AskEach puts a question to members at once, and returns their answers by name.
func AskEach[A any](ctx context.Context, p Peers, members []Peer, name string, question any) (map[string]A, Unreachable) {
	answers := make([]A, len(members))
	failures := make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { answers[i], failures[i] = Ask[A](ctx, p, m.Name, name, question) })
	}
	asking.Wait()
	byName := map[string]A{}
	absent := Unreachable(nil)
	for i, m := range members {
		if failures[i] != nil {
			absent = append(absent, Absent{m.Name, failures[i].Error()})
		} else {
			byName[m.Name] = answers[i]
		}
	}
	return byName, absent
}
