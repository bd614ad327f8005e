package peer

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
)

// Ask sends the named request to one member, and decodes its answer.
func Ask[A any](ctx context.Context, group Group, member, name string, question any) (A, error) {
	return send[A](ctx, group, Call{Member: member, Name: name}, question)
}

func send[A any](ctx context.Context, group Group, call Call, question any) (A, error) {
	var answer A
	var err error
	call.Question, err = json.Marshal(question)
	if err != nil {
		return answer, err
	}
	response, err := group.Call(ctx, call)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(response, &answer)
	return answer, err
}

// AskEach sends a request to all of the members at once. It returns their
// answers by name, and the members that gave none.
func AskEach[A any](
	ctx context.Context, group Group, members []Peer, name string, question any,
) (map[string]A, Unreachable) {
	return eachMember(members, func(member string) (A, error) { return Ask[A](ctx, group, member, name, question) })
}

func eachMember[A any](members []Peer, ask func(member string) (A, error)) (map[string]A, Unreachable) {
	answers := make([]A, len(members))
	errs := make([]error, len(members))
	var wg sync.WaitGroup
	for i, member := range members {
		wg.Go(func() { answers[i], errs[i] = ask(member.Name) })
	}
	wg.Wait()

	byName := map[string]A{}
	var unreachable Unreachable
	for i, member := range members {
		if errs[i] != nil {
			unreachable = append(unreachable, Absent{Member: member.Name, Reason: errs[i].Error()})
			continue
		}
		byName[member.Name] = answers[i]
	}
	return byName, unreachable
}

// UnknownCall begins a member's refusal of a call that its version lacks. Released versions send it too.
const UnknownCall = "it does not know the call"

// IsUnknownCall reports whether a member has answered that its version lacks the call.
func IsUnknownCall(err error) bool { return err != nil && strings.Contains(err.Error(), UnknownCall) }
