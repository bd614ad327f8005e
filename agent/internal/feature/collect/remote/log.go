// Package remote makes the calls to a peer for what only that peer has: the log of a device whose link it holds, and
// its ledger and readings. Both the client and the server side of each call are here.
package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CallLog is the name of the call that takes a [LogRequest].
const CallLog = "history"

// LogRequest asks for one page of a device's log. With it, the member that recorded a gap can fill it whichever member
// holds the link now, and the device never sees a second connection.
type LogRequest struct {
	Input  string `json:"input"`
	Device string `json:"device"`
	Points []sdk.Point
	From   time.Time
	To     time.Time
	Limit  int
	Zone   string
	Cursor string
}

// LogAnswer is the page that was read.
type LogAnswer struct {
	Records []LogRecord
	Cursor  string
	Done    bool
	Wait    time.Duration
	// Failure is the device's error, if it gave one.
	Failure string
	// Down says that the device is not answering polls, so its log was not tried.
	Down bool
}

// LogRecord is a reading from a log.
type LogRecord struct {
	Slot       time.Time
	DeviceTime time.Time
	// Values is a wire.Values, which keeps their types as JSON would not. It has a
	// value for each point, and then the suspect value of each problem.
	Values   []byte
	Problems []LogProblem
}

// LogProblem is an [sdk.Problem] without its suspect value.
type LogProblem struct {
	Point   int
	Quality sdk.Quality
	Reason  string
}

// ReadLog reads a page of a device's log through the member that holds its link. If the member cannot be asked, the
// error matches [backfill.ErrNotTried], and does not count as an attempt.
func ReadLog(ctx context.Context, group peer.Group, member string, source *sdk.Source, step host.LogRequest) (host.LogPage, error) {
	request := LogRequest{
		Input:  source.Input,
		Device: source.Device,
		Points: source.Points,
		From:   step.From,
		To:     step.To,
		Limit:  step.Limit,
		Zone:   step.Zone.String(),
		Cursor: step.Cursor,
	}
	answer, err := peer.Ask[LogAnswer](ctx, group, member, CallLog, request)
	switch {
	case err != nil:
		return host.LogPage{}, backfill.NotTried(fmt.Errorf("through the member %s: %w", member, err))
	case answer.Down:
		return host.LogPage{}, backfill.NotTried(fmt.Errorf("the device does not answer the member %s, which polls it", member))
	case answer.Failure != "":
		return host.LogPage{}, errors.New(answer.Failure)
	}

	found := host.LogPage{Cursor: answer.Cursor, Done: answer.Done, Wait: answer.Wait}
	for _, record := range answer.Records {
		reading, ok := record.decode(len(source.Points))
		if !ok {
			return host.LogPage{}, fmt.Errorf("the member %s sent a record that does not fit the device", member)
		}
		found.Records = append(found.Records, reading)
	}
	return found, nil
}

// Step returns the request for the input plugin, or an error if the zone or the limit is not valid.
func (r LogRequest) Step() (host.LogRequest, error) {
	zone, err := time.LoadLocation(r.Zone)
	if err != nil || r.Limit < 1 || r.Limit > backfill.MaxPageRecords {
		return host.LogRequest{}, fmt.Errorf("a step has a known zone, and from 1 to %d records", backfill.MaxPageRecords)
	}
	return host.LogRequest{From: r.From, To: r.To, Limit: r.Limit, Zone: zone, Cursor: r.Cursor}, nil
}

// NewLogAnswer turns a page, or the error in reading it, into the answer for the member that asked.
func NewLogAnswer(found host.LogPage, stepErr error) (LogAnswer, error) {
	// A link that had no idle time is no failure of the device.
	if errors.Is(stepErr, backfill.ErrNotTried) {
		return LogAnswer{}, stepErr
	}
	answer := LogAnswer{Cursor: found.Cursor, Done: found.Done, Wait: found.Wait}
	if stepErr != nil {
		answer.Failure = stepErr.Error()
	}
	for _, reading := range found.Records {
		record, err := encodeRecord(reading)
		if err != nil {
			return LogAnswer{}, err
		}
		answer.Records = append(answer.Records, record)
	}
	return answer, nil
}

func encodeRecord(reading *sdk.Reading) (LogRecord, error) {
	record := LogRecord{Slot: reading.Slot, DeviceTime: reading.DeviceTime}
	values := slices.Clone(reading.Values)
	for _, p := range reading.Problems {
		record.Problems = append(record.Problems, LogProblem{Point: p.Point, Quality: p.Quality, Reason: p.Reason})
		values = append(values, p.Suspect)
	}
	var err error
	record.Values, err = proto.Marshal(wire.Append(nil, values...))
	return record, err
}

// decode reports false if the record does not fit a device with so many points.
func (r LogRecord) decode(points int) (*sdk.Reading, bool) {
	var packed wire.Values
	if err := proto.Unmarshal(r.Values, &packed); err != nil {
		return nil, false
	}
	values, err := wireconv.UnpackValues(&packed)
	if err != nil || len(values) != points+len(r.Problems) {
		return nil, false
	}

	reading := &sdk.Reading{Slot: r.Slot, DeviceTime: r.DeviceTime, Values: values[:points]}
	for i, p := range r.Problems {
		if p.Point < sdk.AllPoints || p.Point >= points {
			return nil, false
		}
		problem := sdk.Problem{Point: p.Point, Quality: p.Quality, Reason: p.Reason, Suspect: values[points+i]}
		reading.Problems = append(reading.Problems, problem)
	}
	return reading, true
}
