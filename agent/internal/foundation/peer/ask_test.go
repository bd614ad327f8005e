package peer

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"
)

// echoGroup has a member that returns the question, one that is down, and one that answers nonsense.
type echoGroup struct{}

func (echoGroup) Roster() Roster {
	return Roster{Self: "self", Peers: []Peer{{Name: "down"}, {Name: "echo"}, {Name: "garbled"}, {Name: "self"}}}
}

func (echoGroup) Call(_ context.Context, call Call) (json.RawMessage, error) {
	switch call.Member {
	case "down":
		return nil, errors.New("no answer")
	case "garbled":
		return json.RawMessage("{"), nil
	}
	return call.Question, nil
}

func TestEachMemberHasAnAnswerOrIsUnreachable(t *testing.T) {
	group := echoGroup{}
	answers, unreachable := AskEach[int](t.Context(), group, group.Roster().Others(), "echo", 7)
	if !maps.Equal(answers, map[string]int{"echo": 7}) {
		t.Errorf("the answers are %v", answers)
	}
	want := Unreachable{{Member: "down", Reason: "no answer"}, {Member: "garbled", Reason: "unexpected end of JSON input"}}
	if !slices.Equal(unreachable, want) {
		t.Errorf("got %+v, want %+v", unreachable, want)
	}
}

func TestALoneAgentLacksNobodysAnswer(t *testing.T) {
	roster := Alone{}.Roster()
	answers, unreachable := AskEach[int](t.Context(), Alone{}, roster.Others(), "echo", 7)
	if !roster.IsEmpty() || len(answers) > 0 || unreachable != nil {
		t.Errorf("the roster %+v gives %v, and lacks %+v", roster, answers, unreachable)
	}
}
