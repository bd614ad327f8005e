package devicelog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// scriptedPort is a device made of functions.
type scriptedPort struct {
	read     func(register.Span) ([]byte, error)
	exchange func(function byte, data []byte) ([]byte, error)
}

func (s scriptedPort) Read(_ context.Context, span register.Span) ([]byte, error) {
	return s.read(span)
}

func (s scriptedPort) Exchange(_ context.Context, function byte, data []byte) ([]byte, error) {
	return s.exchange(function, data)
}

// logMemory returns records of three registers, whose value is their time. 0 is empty.
func logMemory(seconds ...int) (data []byte) {
	for _, s := range seconds {
		data = append(data, slices.Concat(twoWords(0, s), twoWords(0, s)[2:])...)
	}
	return data
}

func bytesOf(data []byte, span register.Span) []byte { return data[2*span.Start : 2*span.End()] }

func testLog(source Source, records int) *Log {
	return &Log{
		Source: source, Records: records, Length: 3, MaxRegisters: 125, Settle: time.Millisecond, Stamp: unixStamp,
		Decode: func(record []byte, r *sdk.Reading) { r.SetInt(0, int64(binary.BigEndian.Uint16(record[4:]))) },
	}
}

// collect returns the times of the records in order, and how long it was asked to wait.
func collect(t *testing.T, l *Log, port Port, from, to int) (seconds []int, waited time.Duration, err error) {
	t.Helper()
	step := sdk.NewHistoryStep(1)
	step.From = time.Unix(int64(from), 0)
	step.To = time.Unix(int64(to), 0)
	for steps := 0; !step.Done && err == nil; steps++ {
		if steps > 10000 {
			t.Fatal("the walk does not end")
		}
		err = l.Step(t.Context(), port, step)
		waited += step.Wait
	}
	for _, r := range step.Records() {
		if r.Values[0].Int() != r.DeviceTime.Unix() {
			t.Fatalf("the record of second %d has the value %v", r.DeviceTime.Unix(), r.Values[0])
		}
		seconds = append(seconds, int(r.Slot.Unix()))
	}
	slices.Sort(seconds)
	return seconds, waited, err
}

func expectRecords(t *testing.T, l *Log, port Port, want ...int) {
	t.Helper()
	if got, _, err := collect(t, l, port, 0, 1000); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestATornRecordIsNeverAccepted(t *testing.T) {
	// The device writes the time, and then the value, at any two moments. One
	// read may see it half done; two, with a pause between them, may not.
	for _, maxWords := range []int{1, 2, 125} {
		for torn := range 16 {
			reads := 0
			l := testLog(Ring{}, 3)
			l.MaxRegisters = maxWords
			got, waited, err := collect(t, l, scriptedPort{read: func(span register.Span) ([]byte, error) {
				data := logMemory(10, 20, 30)
				if reads >= torn {
					data[9] = 40
				}
				if reads > torn {
					data[11] = 40
				}
				reads++
				return bytesOf(data, span), nil
			}}, 0, 1000)
			if err != nil || waited == 0 || !slices.Contains(got, 10) || !slices.Contains(got, 30) {
				t.Errorf("torn at read %d: got %v and %v after waiting %v", torn, got, err, waited)
			}
		}
	}
}

func TestEveryArrangementGivesExactlyThePeriod(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		size := 1 + random.IntN(30)
		written := random.IntN(3 * size)
		from := random.IntN(3 * size)
		to := from + random.IntN(size+2)
		ring := make([]int, size)
		kept := []int{}
		want := []int{}
		for n := max(0, written-size); n < written; n++ {
			ring[n%size] = n + 1
			kept = append(kept, n+1)
			if from <= n+1 && n+1 < to {
				want = append(want, n+1)
			}
		}
		l := testLog(Ring{}, size)
		head := 0
		l.MaxRegisters = 1 + random.IntN(15)
		kind := random.IntN(5)
		switch kind {
		case 0, 1: // the head is the next entry, or the newest; as a total, counted from 1
			l.Head = &Head{Span: register.Span{Start: 999, Count: 1}, Counter: Counter{Words: 1, First: 1}}
			head = written + kind
		case 2:
			l.Sorted = OldestFirst
			ring = slices.Concat(kept, make([]int, size))
		case 3:
			slices.Reverse(kept)
			l.Sorted = NewestFirst
			ring = slices.Concat(kept, make([]int, size))
		default:
			random.Shuffle(size, func(i, j int) {
				ring[i], ring[j] = ring[j], ring[i]
			})
		}
		got, _, err := collect(t, l, scriptedPort{read: func(span register.Span) ([]byte, error) {
			if span.Count > l.MaxRegisters {
				t.Fatalf("%v is more than %d registers", span, l.MaxRegisters)
			}
			if span.Start == 999 {
				return twoWords(0, head)[2:], nil
			}
			return bytesOf(logMemory(ring[:size]...), span), nil
		}}, from, to)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%v with head %d and order %d, from %d to %d: got %v and %v", ring[:size], head, l.Sorted, from, to, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	requests := 0
	expectRecords(t, testLog(Ring{}, 5), scriptedPort{read: func(span register.Span) ([]byte, error) {
		requests++
		if requests%2 == 0 {
			return nil, link.DeviceBusy
		}
		if span.Count > 6 {
			return nil, link.IllegalValue
		}
		return bytesOf(logMemory(1, 2, 3, 4, 5), span), nil
	}}, 1, 2, 3, 4, 5)

	for _, refusal := range []error{link.DeviceBusy, link.IllegalAddress} {
		port := scriptedPort{read: func(register.Span) ([]byte, error) { return nil, refusal }}
		if _, _, err := collect(t, testLog(Ring{}, 5), port, 0, 9); !errors.Is(err, refusal) {
			t.Errorf("got %v, want %v", err, refusal)
		}
	}
}

func TestALogWithNoValidTimeIsAMistake(t *testing.T) {
	l := testLog(Ring{}, 2)
	l.Stamp = Stamp{Form: BCD, Fields: "YMDhms"}
	_, _, err := collect(t, l, scriptedPort{read: func(register.Span) ([]byte, error) { return logMemory(0, 200), nil }}, 0, 9)
	if sdk.QualityOf(err) != sdk.BadConfigurationError {
		t.Errorf("got %v", err)
	}
}

func TestTheFramesOfFunction20(t *testing.T) {
	for answer, want := range map[string]error{
		"06 05 06 0DFE 0020":      nil,
		"06 05 07 0DFE 0020":      errFileAnswer,
		"06 03 06 0DFE 0106":      errFileAnswer,
		"04 03 06 0DFE":           errFileAnswer,
		"08 07 06 0DFE 0020 0000": errFileAnswer,
		"":                        errFileAnswer,
	} {
		data, err := File{Number: 4}.readWords(t.Context(), scriptedPort{exchange: func(function byte, data []byte) ([]byte, error) {
			if got := fmt.Sprintf("%X % X", function, data); got != "14 07 06 00 04 00 01 00 02" {
				t.Errorf("the request is %s", got)
			}
			return unhex(answer), nil
		}}, 1, 2)
		if !errors.Is(err, want) || err == nil && !slices.Equal(data, unhex("0DFE 0020")) {
			t.Errorf("%s gives % X and %v", answer, data, err)
		}
	}
}

func TestAFileThatIsNotFullAndAnIdleConnectionThatWasClosed(t *testing.T) {
	closed := true
	expectRecords(t, testLog(File{First: 30}, 10), scriptedPort{exchange: func(_ byte, request []byte) ([]byte, error) {
		closed = !closed
		if !closed {
			return nil, sdk.Errorf(sdk.BadNoCommunication, "closed")
		}
		span := register.Span{Start: int(request[5]) - 30, Count: int(request[7])}
		if span.End() > 9 {
			return nil, link.IllegalAddress
		}
		return append([]byte{byte(2 + span.Size()), byte(1 + span.Size()), 6}, bytesOf(logMemory(1, 2, 3), span)...), nil
	}}, 1, 2, 3)
}

func TestAnAdvancingWindowIsNeverAskedAgainBlindly(t *testing.T) {
	l := testLog(&Window{
		Span:     register.Span{Table: register.Holding, Count: 3},
		Select:   9,
		Function: WriteOne,
		Index:    &Counter{Words: 1, First: 1},
		Advances: true,
	}, 4)
	shown := 0
	writes := 0
	lose := true
	lost := sdk.Errorf(sdk.BadNoCommunication, "closed")
	port := scriptedPort{exchange: func(function byte, request []byte) ([]byte, error) {
		if function == WriteOne {
			shown = int(request[3]) - 1
			writes++
			return request, nil
		}
		shown++
		if shown == 3 && lose {
			lose = false
			return nil, lost
		}
		return append([]byte{6}, logMemory(shown)...), nil
	}}
	if got, _, err := collect(t, l, port, 0, 9); !errors.Is(err, lost) || !slices.Equal(got, []int{1, 2}) || shown != 3 {
		t.Errorf("got %v and %v, with the window at %d", got, err, shown)
	}
	expectRecords(t, l, port, 1, 2, 3, 4)
	if writes != 2 {
		t.Errorf("two walks wrote %d times", writes)
	}
}

func TestAWindowThatDoesNotObey(t *testing.T) {
	window := &Window{
		Span:       register.Span{Count: 3},
		Function:   WriteSeveral,
		Ready:      &register.Span{Start: 9, Count: 1},
		ReadyValue: 1,
		Timeout:    5 * time.Second,
	}
	port := scriptedPort{
		read:     func(span register.Span) ([]byte, error) { return logMemory(7)[:2*span.Count], nil },
		exchange: func(_ byte, request []byte) ([]byte, error) { return request[:4], nil },
	}
	_, waited, err := collect(t, testLog(window, 50), port, 0, 99)
	if !errors.Is(err, errNotReady) || waited.Truncate(time.Second) != window.Timeout {
		t.Errorf("never ready: got %v after %v", err, waited)
	}
	window.Ready = nil
	expectRecords(t, testLog(window, 50), port, 7) // it shows one record, whatever is written

	port.exchange = func(byte, []byte) ([]byte, error) { return twoWords(1, 2), nil }
	if _, _, err := collect(t, testLog(window, 50), port, 0, 99); !errors.Is(err, errWriteAnswer) {
		t.Errorf("another register confirmed: got %v", err)
	}
}

func TestTheClockError(t *testing.T) {
	const ms = time.Millisecond
	zone := zoneOf(t, "Europe/Berlin")
	start := time.Date(2026, 10, 25, 1, 20, 0, 0, time.UTC) // 02:20, for the second time
	stamp := Stamp{Form: BCD, Fields: "YMDhms", Local: true}
	for _, tc := range []struct {
		shows      string
		takes, max time.Duration
		want       string
	}{
		{"022000", 400 * ms, time.Minute, "0s"}, // the answer arrives in the next second
		{"022001", 400 * ms, time.Minute, "0s"},
		{"022041", 400 * ms, time.Minute, "40s"},
		{"021950", 0, time.Minute, "-10s"},
		{"022000", 0, 2 * time.Hour, "comes twice"},
		{"032000", 0, 30 * time.Minute, "max_clock_error"},
		{"022000", 3 * time.Second, time.Minute, "too long"},
		{"990000", 0, time.Minute, "valid time"},
	} {
		now := start.Add(900 * ms)
		clock := Clock{Resolution: time.Second, MaxError: tc.max, Now: func() time.Time { return now }, Times: stamp.Times}
		off, err := clock.measure(t.Context(), scriptedPort{read: func(register.Span) ([]byte, error) {
			now = now.Add(tc.takes)
			return unhex("261025" + tc.shows), nil
		}}, zone)
		if err == nil && off.String() != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v and %v", tc, off, err)
		}
	}
}
