package peer

import (
	"context"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// Question is a call that any store can answer, whether it is a member's own or a copy.
type Question[A any] struct {
	Name    string
	Request any
	// ReadCopy answers from a copy in the asker's own data folder. dir is the copy's folder.
	ReadCopy func(dir string) (A, error)
}

// Answer is one store's answer, and where it was read.
type Answer[A any] struct {
	Value A
	Store *Store
	Place Place
}

// AskStores puts a question to all of the stores at once. [Stores.Unreachable] then names those that gave no answer,
// or one from a copy that may lack something.
func AskStores[A any](ctx context.Context, stores *Stores, question Question[A]) []Answer[A] {
	answers := make([]Answer[A], len(stores.list))
	answered := make([]bool, len(stores.list))
	var wg sync.WaitGroup
	for i, store := range stores.list {
		wg.Go(func() { answers[i], answered[i] = AskStore(ctx, stores, store, question) })
	}
	wg.Wait()

	var given []Answer[A]
	for i, answer := range answers {
		if answered[i] {
			given = append(given, answer)
		}
	}
	return given
}

// AskStore puts a question to one store, at the first of its places that answers. It reports false if none does. A
// place that has failed is not tried again.
func AskStore[A any](ctx context.Context, stores *Stores, store *Store, question Question[A]) (Answer[A], bool) {
	for {
		place, ok := store.Place()
		if !ok {
			return Answer[A]{}, false
		}
		value, err := askAt(ctx, stores, place, question)
		if err == nil {
			return Answer[A]{Value: value, Store: store, Place: place}, true
		}
		store.giveUp(place, err)
	}
}

func askAt[A any](ctx context.Context, stores *Stores, place Place, question Question[A]) (A, error) {
	call := Call{Member: place.Holder, Name: question.Name}
	if place.Copy == nil {
		return send[A](ctx, stores.group, call, question.Request)
	}
	if place.Holder == "" {
		dir, err := copies.Dir(stores.dataDir, place.Copy.Store)
		if err != nil {
			var none A
			return none, err
		}
		return question.ReadCopy(dir)
	}
	call.Store = place.Copy.Store
	return send[A](ctx, stores.group, call, question.Request)
}
