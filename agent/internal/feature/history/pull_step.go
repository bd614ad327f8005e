package history

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

const (
	// maxFollowSteps is how many whole copies take their next piece at once.
	maxFollowSteps = 4
	// bulkBytesPerSecond bounds the traffic of all seeds and long catch-ups together.
	bulkBytesPerSecond = 8 << 20
	// pieceTimeout lets a piece cross a slow link.
	pieceTimeout = 2 * time.Minute

	// The size of a piece follows the link, so that no pulse waits behind one for much longer than maxTransit.
	minPieceBytes   = 32 << 10
	firstPieceBytes = 256 << 10
	maxPieceBytes   = 1 << 20
	maxTransit      = time.Second
)

type stepRequest struct {
	store, source string
	maxBytes      int
	// isBulk says that the piece is part of a seed, or of a catch-up that one piece has not finished.
	isBulk bool
}

type stepResult struct {
	copies.Result
	// bytes is the piece's size on the network, and transit the time that it took to come.
	bytes   int64
	transit time.Duration
}

// pacedStep is step within the limits.
func (p *puller) pacedStep(ctx context.Context, request stepRequest) (stepResult, error) {
	limit := p.following
	if request.isBulk {
		limit = p.bulk
	}
	if err := limit.Acquire(ctx, 1); err != nil {
		return stepResult{}, err
	}
	defer limit.Release(1)

	began := time.Now()
	result, err := p.step(ctx, request)
	if request.isBulk && err == nil && !result.CaughtUp {
		sleep(ctx, restAfter(time.Since(began), result.bytes))
	}
	return result, err
}

// restAfter returns the pause after a piece of bulk. Unless the piece is small, that is at least as long as it took,
// which leaves half of a slow link, disk or processor to the polls and the pulses.
func restAfter(took time.Duration, bytes int64) time.Duration {
	if bytes < minPieceBytes {
		return 0
	}
	return max(took, time.Duration(bytes)*time.Second/bulkBytesPerSecond-took)
}

// nextPieceBytes returns the size to ask for after a piece that took some time to come.
func nextPieceBytes(last int, transit time.Duration) int {
	switch {
	case transit > maxTransit:
		return max(minPieceBytes, last/2)
	case transit < maxTransit/2:
		return min(maxPieceBytes, last*2)
	}
	return last
}

// step adds one piece to a copy.
func (p *puller) step(ctx context.Context, request stepRequest) (stepResult, error) {
	next, err := p.copies.Next(request.store)
	if err != nil {
		return stepResult{}, err
	}
	next.MaxBytes = request.maxBytes
	question, err := json.Marshal(next)
	if err != nil {
		return stepResult{}, err
	}

	// The timeout is for the call alone, since the end of a seed can take long to apply.
	callCtx, cancel := context.WithTimeout(ctx, pieceTimeout)
	defer cancel()
	began := time.Now()
	answer, err := p.peers.Call(callCtx, peer.Call{Member: request.source, Name: CallPiece, Question: question})
	if err != nil {
		return stepResult{}, fmt.Errorf("asking %s: %w", request.source, err)
	}
	result := stepResult{bytes: int64(len(answer)), transit: time.Since(began)}

	var piece copies.Piece
	if err := json.Unmarshal(answer, &piece); err != nil {
		return stepResult{}, fmt.Errorf("reading the answer of %s: %w", request.source, err)
	}
	result.Result, err = p.copies.Apply(ctx, next, piece)
	return result, err
}
