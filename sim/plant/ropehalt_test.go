package plant

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/sigurn/crc16"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

func indexOf(frame []byte) uint32 { return binary.BigEndian.Uint32(frame[3:]) }

func intact(frame []byte) bool {
	return crc16.Checksum(frame, crc16.MakeTable(crc16.CRC16_MODBUS)) == 0
}

func TestRopeIndexGoesOnAfterAHaltInEachRun(t *testing.T) {
	const silence = 30 * time.Millisecond
	began := time.Now()
	_, _, read := startRope(t, RopeConfig{Samples: 30, FrameSamples: 10, Runs: 2, Faults: RopeFaults{
		Halts: []Halt{{AtSample: 15, Duration: silence}},
	}})
	frames := []struct {
		index uint32
		halts time.Duration
	}{{0, 0}, {10, 0}, {15, 1}, {25, 1}, {0, 1}, {10, 1}, {15, 2}, {25, 2}}
	for i, want := range frames {
		index := indexOf(read())
		if elapsed := time.Since(began); index != want.index || elapsed < want.halts*silence {
			t.Errorf("frame %d has the index %d after %v, want %d after %d halts", i, index, elapsed, want.index, want.halts)
		}
	}
}

func TestRopeObeysStopDuringAHalt(t *testing.T) {
	s, conn, read := startRope(t, RopeConfig{Samples: 100, FrameSamples: 10, Faults: RopeFaults{
		Halts: []Halt{{AtSample: 7, Duration: time.Hour}},
	}})
	read()
	stop := commandFrame(stopFunction)
	if _, err := conn.WriteTo(stop, s.conn.LocalAddr()); err != nil {
		t.Fatal(err)
	}
	ack := read()
	want := RopeCounts{Runs: 1, Samples: 7, Frames: 1, Stops: 1}
	if !bytes.Equal(ack, stop) || s.Counts() != want {
		t.Errorf("stop brought % X, after %+v", ack, s.Counts())
	}
}

func TestRopeFramesAreDamagedToTheEndOfOneRun(t *testing.T) {
	damageFirstRun := func(run int, f RopeFaults) RopeFaults {
		if run == 0 {
			f.DamageFrom = 15
		}
		return f
	}
	s, _, read := startRope(t, RopeConfig{Samples: 40, FrameSamples: 10, Runs: 2, ChangeFaults: damageFirstRun})
	if err := s.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, want := range []bool{true, true, false, false, false, true, true, true, true} {
		if got := intact(read()); got != want {
			t.Errorf("frame %d is intact: %t, want %t", i, got, want)
		}
	}
	if want := (RopeCounts{Runs: 2, Samples: 80, Frames: 9, Damaged: 3, LostSamples: 25}); s.Counts() != want {
		t.Errorf("the counts are %+v, want %+v", s.Counts(), want)
	}
}

func TestRopeSensorDiesInMidPass(t *testing.T) {
	s, conn, _ := startRope(t, RopeConfig{Samples: 100, FrameSamples: 10, Runs: -1, Faults: RopeFaults{DiesAt: 25}})
	if err := s.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.WriteTo(commandFrame(startFunction), s.conn.LocalAddr()); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if want := (RopeCounts{Runs: 1, Samples: 25, Frames: 3}); s.Counts() != want {
		t.Errorf("the counts are %+v, want %+v", s.Counts(), want)
	}
}

func TestRopeEncoderCountsTheTrueTravel(t *testing.T) {
	change := func(run int, r ropemodel.Rope) ropemodel.Rope {
		if run == 1 {
			return r.Reversed(1000)
		}
		r.Slip = 0.01
		r.Standstills = []ropemodel.Standstill{{AtSample: 15, Samples: 20}}
		return r.Offset(300)
	}
	s, _, read := startRope(t, RopeConfig{Samples: 50, FrameSamples: 10, Runs: 2, Encoder: true, Change: change})
	for run, want := range [][]int32{{0, 1010, 1515, 1515, 2020}, {0, -1000, -2000, -3000, -4000}} {
		var counts []int32
		for range want {
			frame := read()
			counts = append(counts, int32(binary.BigEndian.Uint32(frame[9:])))
			values := make([]int16, 10*ropemodel.Channels)
			s.Fill(run, int64(indexOf(frame)), values)
			if !intact(frame) || !bytes.Equal(frame[13:len(frame)-2], appendValues(nil, values)) {
				t.Errorf("run %d has the frame % X", run, frame)
			}
		}
		if !slices.Equal(counts, want) {
			t.Errorf("run %d has the counts %v, want %v", run, counts, want)
		}
	}
}

func TestRopeRunsCanDifferInLength(t *testing.T) {
	lengthen := func(run int, f RopeFaults) RopeFaults {
		f.ExtraSamples = []int64{15, -25}[run]
		return f
	}
	s, _, _ := startRope(t, RopeConfig{Samples: 30, FrameSamples: 10, Runs: 2, ChangeFaults: lengthen})
	if err := s.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if want := (RopeCounts{Runs: 2, Samples: 50, Frames: 6}); s.Counts() != want {
		t.Errorf("the counts are %+v, want %+v", s.Counts(), want)
	}
}
