package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// Answer takes a call that another member has made with askOwner.
func (o *Owner) Answer(ctx context.Context, call ownership.Call) (any, error) {
	switch call.Name {
	case callProbe:
		return answerWith(ctx, call, o.prober.answerProbe)
	case callTakesOffers:
		return answerWith(ctx, call, o.prober.answerOffer)
	}
	return o.member.answer(ctx, call)
}

func (m *member) answer(ctx context.Context, call ownership.Call) (any, error) {
	switch call.Name {
	case callPulse:
		return answerWith(ctx, call, m.pulser.answer)
	case callLinks:
		return answerWith(ctx, call, m.pulser.tellLinks)
	}
	return nil, fmt.Errorf("%s %q; run the same version on all members", peer.UnknownCall, call.Name)
}

// answerWith decodes a call's question, and passes it to a handler.
func answerWith[Q, A any](ctx context.Context, call ownership.Call, handle func(context.Context, Q) (A, error)) (any, error) {
	var question Q
	if err := json.Unmarshal(call.Question, &question); err != nil {
		return nil, fmt.Errorf("reading the question: %w", err)
	}
	return handle(ctx, question)
}

// askOwner calls the [Owner] of another member.
func askOwner[A any](ctx context.Context, group peer.Group, member, name string, question any) (A, error) {
	text, err := json.Marshal(question)
	if err != nil {
		var none A
		return none, err
	}
	return peer.Ask[A](ctx, group, member, ownership.CallOwner, ownership.Call{Name: name, Question: text})
}
