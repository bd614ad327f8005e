package influxdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// maxBodyBytes is under every version's own limit. A server that finds a body too
	// large may reset the connection before its 413 can be read.
	maxBodyBytes = 4 << 20
	// minBodyBytes is as small as timeouts can make a request.
	minBodyBytes = 8 << 10
	// maxWriteTime ends a write before the agent takes the plugin for hung, which it does after five minutes.
	maxWriteTime = 3 * time.Minute
)

// send returns nil once each line is stored or refused. It sends again what a
// partial write has stored, which changes nothing.
func (o *output) send(ctx context.Context, j *job, deadline time.Time) error {
	for {
		lines := j.pop(o.bodyLimit)
		if len(lines) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			j.push(lines)
			return fmt.Errorf("the batch takes more than %v, and the next try goes on with it", maxWriteTime)
		}
		if err := o.sendLines(ctx, j, lines); err != nil {
			j.push(lines)
			return err
		}
	}
}

// sendLines makes one attempt. Unless it fails, each line is then stored, refused or queued again.
func (o *output) sendLines(ctx context.Context, j *job, lines []line) error {
	body := o.client.joinLines(lines)
	start := time.Now()
	resp, err := o.request(ctx, body)
	o.resizeRequests(len(body), time.Since(start), err)
	if err != nil {
		return err
	}

	result := resp.outcome(o.version())
	if result == stored {
		j.noteAccepted(lines)
		return nil
	}
	if result == retryLater {
		return o.waitError(j, lines, resp)
	}
	if result != badData && len(lines) == 1 {
		if err := o.checkEmptyRequest(ctx, resp); err != nil {
			return err
		}
	}
	o.isolateBadLines(j, lines, resp)
	return nil
}

// resizeRequests makes requests smaller when one times out, and larger again while they are quick.
func (o *output) resizeRequests(size int, took time.Duration, err error) {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		o.bodyLimit = max(min(size, o.bodyLimit)/2, minBodyBytes)
		return
	}
	if err == nil && took < o.Timeout/4 {
		o.bodyLimit = min(max(2*size, o.bodyLimit), maxBodyBytes)
	}
}

// waitError explains a response that makes the lines wait.
func (o *output) waitError(j *job, lines []line, resp response) error {
	number, message := resp.limit()
	if message == "" {
		return o.client.failure(resp)
	}
	table := "a table"
	if number >= 1 && number <= len(lines) {
		table = fmt.Sprintf("the table %q", j.origins[lines[number-1].origin].Measurement)
	}
	return fmt.Errorf("%s; %s has reached this limit of InfluxDB 3, where each input is a table and each point or tag a column; "+
		"raise the limit, or leave the input out with this output's `inputs` and split it",
		o.client.describe(response{status: resp.status, message: message}), table)
}

// checkEmptyRequest returns an error if a request without data gets the same response. A wrong
// setting then makes the records wait, and does not turn them into dead letters.
func (o *output) checkEmptyRequest(ctx context.Context, resp response) error {
	empty, err := o.request(ctx, []byte("# no data\n"))
	if err != nil {
		return err
	}
	if empty.outcome(o.version()) == retryLater {
		return o.client.failure(empty)
	}
	if empty.status == resp.status && empty.message == resp.message {
		return errors.New(o.client.describe(resp) + "; a request without data gets the same answer, so check the settings")
	}
	return nil
}

// isolateBadLines refuses the lines that a response shows to be at fault, and queues the others again.
// It tries the most exact evidence first.
func (o *output) isolateBadLines(j *job, lines []line, resp response) {
	if learned := o.learnConflicts(j, lines, resp); learned {
		j.push(lines)
		o.setAsideQueued(j)
		return
	}
	if len(lines) == 1 || resp.dropped() == len(lines) {
		o.refuse(j, lines, resp.forLine(1))
		return
	}
	if refused := o.refuseNamed(j, lines, resp); refused {
		return
	}
	if refused := o.refuseExpired(j, lines, resp); refused {
		return
	}
	halve(j, lines)
}

func (o *output) refuse(j *job, lines []line, resp response) {
	reason := o.client.describe(resp)
	isConflict := conflictPattern.MatchString(resp.message)
	for _, l := range lines {
		if isConflict && l.conflict != nil {
			o.refuseConflict(j, l)
		} else {
			j.refuse(l, reason)
		}
	}
}

// refuseNamed refuses the lines that the response names, and reports whether there were any. The
// others are queued again, since a server may cut its list short.
func (o *output) refuseNamed(j *job, lines []line, resp response) bool {
	var rest []line
	for i, l := range lines {
		if _, named := resp.lines[i+1]; named {
			o.refuse(j, lines[i:i+1], resp.forLine(i+1))
		} else {
			rest = append(rest, l)
		}
	}
	if len(rest) == len(lines) {
		return false
	}
	j.push(rest)
	return true
}

// refuseExpired refuses as many of the oldest lines as the response counts as too old, and reports whether it did.
func (o *output) refuseExpired(j *job, lines []line, resp response) bool {
	expired := resp.expired()
	if expired == 0 || expired >= len(lines) {
		return false
	}
	byTime := func(x, y line) int { return cmp.Compare(j.origins[x.origin].Time, j.origins[y.origin].Time) }
	slices.SortStableFunc(lines, byTime)
	if byTime(lines[expired-1], lines[expired]) == 0 {
		return false // The two lines have the same time, so age cannot explain why only one was dropped.
	}
	o.refuse(j, lines[:expired], resp)
	j.push(lines[expired:])
	return true
}

// halve queues the lines as two requests. It first brings together the lines that fail together:
// those of one measurement, field and period. One count of dropped lines then accounts for many.
// The sort is stable, so that a point's revisions keep their order.
func halve(j *job, lines []line) {
	slices.SortStableFunc(lines, func(a, b line) int {
		originA := &j.origins[a.origin]
		originB := &j.origins[b.origin]
		return cmp.Or(
			cmp.Compare(originA.Measurement, originB.Measurement),
			cmp.Compare(a.asideField(), b.asideField()),
			cmp.Compare(originA.Time, originB.Time),
		)
	})
	half := len(lines) / 2
	j.push(lines[half:])
	j.push(lines[:half])
}
