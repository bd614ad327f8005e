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
	// maxBody is under every version's own limit. A server that finds a body too
	// large may reset the connection before its 413 can be read.
	maxBody = 4 << 20
	// minBody is as small as timeouts can make a request.
	minBody = 8 << 10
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
	body := join(lines)
	start := time.Now()
	a, err := o.request(ctx, body)
	o.resizeRequests(len(body), time.Since(start), err)
	if err != nil {
		return err
	}

	switch v := a.verdict(o.version()); {
	case v == stored:
		j.noteAccepted(lines)
		return nil
	case v == wait:
		return o.waitError(j, lines, a)
	case v != badData && len(lines) == 1:
		if err := o.blameRequest(ctx, a); err != nil {
			return err
		}
	}
	o.narrow(j, lines, a)
	return nil
}

// resizeRequests makes requests smaller when one times out, and larger again while they are quick.
func (o *output) resizeRequests(size int, took time.Duration, err error) {
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		o.bodyLimit = max(min(size, o.bodyLimit)/2, minBody)
	} else if err == nil && took < o.Timeout/4 {
		o.bodyLimit = min(max(2*size, o.bodyLimit), maxBody)
	}
}

func (o *output) waitError(j *job, lines []line, a answer) error {
	number, message := a.limit()
	if message == "" {
		return o.client.failure(a)
	}
	table := "a table"
	if number >= 1 && number <= len(lines) {
		table = fmt.Sprintf("the table %q", j.origins[lines[number-1].origin].Measurement)
	}
	return fmt.Errorf("%s; %s has reached this limit of InfluxDB 3, where each input is a table and each point or tag a column; "+
		"raise the limit, or leave the input out with this output's `inputs` and split it",
		o.client.describe(answer{status: a.status, message: message}), table)
}

// blameRequest returns an error if a request without data gets the same
// answer. A wrong setting then makes the records wait, and not dead letters.
func (o *output) blameRequest(ctx context.Context, a answer) error {
	empty, err := o.request(ctx, []byte("# no data\n"))
	switch {
	case err != nil:
		return err
	case empty.verdict(o.version()) == wait:
		return o.client.failure(empty)
	case empty.status == a.status && empty.message == a.message:
		return errors.New(o.client.describe(a) + "; a request without data gets the same answer, so check the settings")
	}
	return nil
}

// narrow refuses the lines that an answer shows to be at fault, and queues the others again.
func (o *output) narrow(j *job, lines []line, a answer) {
	if o.learnConflicts(j, lines, a) {
		j.push(lines)
		o.setAsideQueued(j)
		return
	}
	if len(lines) == 1 || a.dropped() == len(lines) {
		o.refuse(j, lines, a.about(1))
		return
	}
	if o.refuseNamed(j, lines, a) || o.refuseExpired(j, lines, a) {
		return
	}
	halve(j, lines)
}

func (o *output) refuse(j *job, lines []line, a answer) {
	reason := o.client.describe(a)
	isConflict := namesConflict.MatchString(a.message)
	for _, l := range lines {
		if isConflict && l.conflict != nil {
			o.refuseConflict(j, l)
		} else {
			j.refuse(l, reason)
		}
	}
}

// refuseNamed reports whether the answer names any line. The others are not
// known to be stored, since a server may cut its list short.
func (o *output) refuseNamed(j *job, lines []line, a answer) bool {
	var rest []line
	for i, l := range lines {
		if _, named := a.lines[i+1]; named {
			o.refuse(j, lines[i:i+1], a.about(i+1))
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

// refuseExpired reports whether the answer counts lines that are too old, which are then the oldest.
func (o *output) refuseExpired(j *job, lines []line, a answer) bool {
	expired := a.expired()
	if expired == 0 || expired >= len(lines) {
		return false
	}
	byTime := func(x, y line) int { return cmp.Compare(j.origins[x.origin].Time, j.origins[y.origin].Time) }
	slices.SortStableFunc(lines, byTime)
	if byTime(lines[expired-1], lines[expired]) == 0 {
		return false // age cannot have told these two apart
	}
	o.refuse(j, lines[:expired], a)
	j.push(lines[expired:])
	return true
}

// halve first brings together the lines that fail together: those of one
// measurement, field and period. One count of dropped lines then settles a
// whole run. The sort is stable, so that a point's revisions keep their order.
func halve(j *job, lines []line) {
	slices.SortStableFunc(lines, func(x, y line) int {
		a := &j.origins[x.origin]
		b := &j.origins[y.origin]
		return cmp.Or(cmp.Compare(a.Measurement, b.Measurement), cmp.Compare(x.asideField(), y.asideField()), cmp.Compare(a.Time, b.Time))
	})
	half := len(lines) / 2
	j.push(lines[half:])
	j.push(lines[:half])
}

// join makes a copy, which net/http may go on reading after an early answer.
func join(lines []line) []byte {
	size := 0
	for _, l := range lines {
		size += len(l.text)
	}
	body := make([]byte, 0, size)
	for _, l := range lines {
		body = append(body, l.text...)
	}
	return body
}
