package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
)

// Ask sends the named request to one member, and decodes its answer.
func Ask[A any](ctx context.Context, group Group, member, name string, question any) (A, error) {
	var answer A
	request, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	response, err := group.Call(ctx, Call{Member: member, Name: name, Question: request})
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
	answers := make([]A, len(members))
	errs := make([]error, len(members))
	var wg sync.WaitGroup
	for i, member := range members {
		wg.Go(func() { answers[i], errs[i] = Ask[A](ctx, group, member.Name, name, question) })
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

// Absent is a member that has not answered.
type Absent struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
}

// Unreachable lists the members whose records an answer lacks.
type Unreachable []Absent

func (u Unreachable) Error() string {
	var text strings.Builder
	text.WriteString("this lacks the records of members that could not be reached:")
	for _, absent := range u {
		fmt.Fprintf(&text, "\n  %s: %s", absent.Member, absent.Reason)
	}
	return text.String()
}
