package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

func absent(names ...string) peer.Unreachable {
	var list peer.Unreachable
	for _, name := range names {
		list = append(list, peer.Absent{Member: name, Reason: "refused"})
	}
	return list
}

func describeRetirement(r Retirement) string {
	words := []string{"no copy"}
	if r.Own != nil {
		words[0] = fmt.Sprint(r.Own.Store, " to ", r.Own.Through.Sub(epoch), " on ", r.Own.Holders)
	}
	if r.Complete {
		words = append(words, "complete")
	}
	if !r.LastProgress.IsZero() {
		words = append(words, fmt.Sprint("went on to ", r.LastProgress.Sub(epoch)))
	}
	for _, kept := range r.Others {
		words = append(words, "also "+kept.Store)
	}
	for _, info := range r.Dropped {
		words = append(words, "drops "+info.Store)
	}
	return strings.Join(words, ", ")
}

func TestWhatARetirementLeaves(t *testing.T) {
	final := State{Own: at("A", 50), Final: true}
	tests := map[string]struct {
		b            member
		heard        map[string]State
		lastProgress int64
		lastCommand  int64
		want         string
	}{
		"a planned stop": {b: has(at("B", 99), at("A", 50)), heard: map[string]State{"a": final},
			want: "A to 50s on [b], complete"},
		"a crash": {b: has(at("B", 99), at("A", 50)), heard: map[string]State{"a": {Own: at("A", 48)}},
			want: "A to 50s on [b]"},
		"a handover that was cut short": {b: has(at("B", 99), at("A", 40)), heard: map[string]State{"a": final},
			want: "A to 40s on [b], went on to 50s"},
		"a later run that only etcd saw": {b: has(at("B", 99), at("A", 50)), heard: map[string]State{"a": final},
			lastProgress: 70, want: "A to 50s on [b], went on to 1m10s"},
		"a command after the stop": {b: has(at("B", 99), at("A", 50)), heard: map[string]State{"a": final},
			lastCommand: 60, want: "A to 50s on [b]"},
		"a command before its last run": {b: has(at("B", 99), at("A", 50)), heard: map[string]State{"a": final},
			lastCommand: 40, want: "A to 50s on [b], complete"},
		"no copy": {b: has(at("B", 99)), want: "no copy"},
		"a copy of its earlier store only": {b: has(at("B", 99), at("A0", 9)), heard: map[string]State{"a": final},
			want: "no copy, also A0"},
		"it kept a running member's store": {b: has(at("B", 99)),
			heard: map[string]State{"a": has(at("A", 50), at("B", 50)).State}, want: "no copy, also B"},
		"it kept a former store alone": {b: has(at("B", 99)),
			heard: map[string]State{"a": has(at("A", 50), at("X", 9)).State}, want: "no copy, drops X"},
		"it kept more of a former store": {b: has(at("B", 99), at("X", 5)),
			heard: map[string]State{"a": has(at("A", 50), at("X", 9)).State}, want: "no copy, also X, drops X"},
		"an absent member keeps that store too": {b: has(at("B", 99)),
			heard: map[string]State{"a": has(at("A", 50), at("X", 9)).State, "c": has(at("C", 1), at("X", 9)).State},
			want:  "no copy, also X"},
		"it kept the store of an absent member": {b: has(at("B", 99)),
			heard: map[string]State{"a": has(at("A", 50), at("C", 9)).State, "c": {Own: at("C", 9)}},
			want:  "no copy, also C"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.b.Heard = test.heard
			fleet := remaining{survey: survey{states: map[string]State{"b": test.b.State}, absent: absent("c")}}
			retiree := Retiree{Name: "a", LastProgress: epoch.Add(time.Duration(test.lastProgress) * time.Second)}
			retiree.LastCommand = epoch.Add(time.Duration(test.lastCommand) * time.Second)
			if got := describeRetirement(retiree.assess(fleet)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestARetirementIsSafeOnlyIfTheFolderIsNotNeeded(t *testing.T) {
	onTwo := KeptStore{Holders: []string{"b", "c"}}
	onOne := KeptStore{Holders: []string{"b"}}
	trimmed := KeptStore{Holders: onTwo.Holders, Trimmed: true}
	undelivered := KeptStore{Holders: onTwo.Holders, Trimmed: true, LacksBacklog: true}
	tests := map[string]struct {
		retirement Retirement
		members    int
		want       bool
	}{
		"all is on two":             {Retirement{Complete: true, Own: &onTwo, Others: []KeptStore{onTwo}}, 3, true},
		"only one member remains":   {Retirement{Complete: true, Own: &onOne}, 1, true},
		"old readings did not fit":  {Retirement{Complete: true, Own: &trimmed}, 2, true},
		"the backlog did not fit":   {Retirement{Complete: true, Own: &undelivered}, 2, false},
		"there is no copy":          {Retirement{}, 2, false},
		"its end may be missing":    {Retirement{Own: &onTwo}, 2, false},
		"its store is on one":       {Retirement{Complete: true, Own: &onOne}, 2, false},
		"another store is on one":   {Retirement{Complete: true, Own: &onTwo, Others: []KeptStore{onOne}}, 2, false},
		"another store is given up": {Retirement{Complete: true, Own: &onTwo, Dropped: []copies.Info{at("X", 1)}}, 2, false},
	}
	for name, test := range tests {
		if got := test.retirement.isSafe(test.members); got != test.want {
			t.Errorf("%s: safe is %v", name, got)
		}
	}
}

func TestASlowSurveyDoesNotUndoAHandover(t *testing.T) {
	handedOver := contacts{"a": {state: State{Own: at("A", 50), Final: true}, answeredAt: epoch.Add(time.Second)}}
	slow := survey{began: epoch, states: map[string]State{"a": {Own: at("A", 49)}}}
	known := handedOver.after(slow, epoch.Add(surveyTimeout))
	if !known["a"].state.Final {
		t.Errorf("after the survey, the state is %+v", known["a"].state)
	}

	afterRestart := survey{began: epoch.Add(time.Minute), states: map[string]State{"a": {Own: at("A", 60)}}}
	if state := known.after(afterRestart, afterRestart.began)["a"].state; state.Final {
		t.Errorf("after a restart, the state is %+v", state)
	}
}

func TestTheListOfStores(t *testing.T) {
	seeding := has(at("C", 100), at("B", 60))
	seeding.Seeding = map[string]int64{"B0": 512}
	states := map[string]State{"a": has(at("A", 100), at("B0", 9), at("C", 97)).State, "c": seeding.State}
	want := []StoreStatus{
		{Store: "A", Member: "a", Copies: []CopyStatus{}},
		{Store: "B", Member: "b", Copies: []CopyStatus{{Member: "c", Through: at("B", 60).Through}}},
		{Store: "C", Member: "c", Copies: []CopyStatus{{Member: "a", Through: at("C", 97).Through, BehindSeconds: 3}}},
		{Member: "older", Copies: []CopyStatus{}},
		{Store: "B0", Member: "b", Former: true, Copies: []CopyStatus{
			{Member: "a", Through: at("B0", 9).Through},
			{Member: "c", Seeding: true, SeededBytes: 512},
		}},
	}
	if diff := cmp.Diff(want, ListStores([]string{"a", "b", "c", "older"}, states)); diff != "" {
		t.Error(diff)
	}
}
