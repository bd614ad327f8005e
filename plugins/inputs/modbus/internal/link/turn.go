package link

import (
	"context"
	"slices"
)

// Links that lead to one endpoint share its bus, and only the link that has the
// turn may use it. A link keeps the turn until the end of its sequence.

// takeTurn waits until the link has exclusive use of the bus that its address leads to. If the bus still has a
// connection afterwards, that leads to one of the link's endpoints.
func (l *Link) takeTurn(ctx context.Context, o *Options) error {
	if l.bus != nil {
		if err := l.awaitTurn(ctx); err != nil {
			return err
		}
		l.bus.useLine(o.Line)
		if l.bus.conn != nil && l.route.verifiedConnection == l.bus.connections {
			return nil
		}
	}

	if err := l.updateRoute(ctx, o); err != nil {
		return err
	}
	// A name with several addresses can bring links to different hosts onto one bus.
	if !slices.Contains(l.route.endpoints, l.bus.endpoint) {
		l.bus.disconnect()
	}
	l.route.verifiedConnection = l.bus.connections
	return nil
}

// updateRoute resolves the address. If it now leads elsewhere, the link moves to
// the bus there and waits for its turn.
func (l *Link) updateRoute(ctx context.Context, o *Options) error {
	endpoints, err := l.route.resolve(ctx, o)
	if err != nil {
		if l.bus != nil && l.bus.conn != nil {
			return nil // an open connection stays in use while the name server is down
		}
		return err
	}
	if slices.Equal(endpoints, l.route.endpoints) {
		return nil
	}

	l.endTurn()
	l.route.pool.move(l, endpoints)
	if err := l.awaitTurn(ctx); err != nil {
		l.route.verifiedConnection = 0
		return err
	}
	l.bus.useLine(o.Line)
	return nil
}

// tryTurn takes the turn if it is free.
func (l *Link) tryTurn() {
	if l.hasTurn {
		return
	}
	select {
	case l.bus.turn <- struct{}{}:
		l.beginTurn()
	default:
	}
}

func (l *Link) awaitTurn(ctx context.Context) error {
	l.tryTurn()
	if l.hasTurn {
		return nil
	}
	select {
	case l.bus.turn <- struct{}{}:
		l.beginTurn()
		return nil
	case <-ctx.Done():
		return errNoTurn
	}
}

func (l *Link) beginTurn() {
	l.hasTurn = true
	l.bus.route = &l.route
	if l.bus.guard != nil {
		l.bus.guard.masters.beginSequence()
	}
}

func (l *Link) endTurn() {
	if !l.hasTurn {
		return
	}
	l.hasTurn = false
	l.bus.route = nil
	<-l.bus.turn
}
