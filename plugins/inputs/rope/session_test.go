package rope

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestWhatIsNotStoredIsCountedApart(t *testing.T) {
	in, sink, to := receive(t, `"sensor_address":1,"allow":["127.0.0.0/8"],"frame":{"max_size":100}`)
	damaged := oneSampleFrame(1, 1)
	damaged[10]++
	send(t, openSocket(t), to, oneSampleFrame(1, 0), nil, damaged, make([]byte, 101), withChecksum(1, 9),
		oneSampleFrame(2, 1), oneSampleFrame(1, 0), oneSampleFrame(1, 2), oneSampleFrame(1, 3))
	sink.waitFor(t, "0/0.5 3-1 (), bad_frames 3, ignored 2, repeated 1")
	send(t, openSocket(t), to, oneSampleFrame(1, 1), oneSampleFrame(1, 4))
	sink.waitFor(t, "0/0.5 4-1 (), bad_frames 3, ignored 2, late 1, repeated 1")
	must(t, in.Stop(t.Context()))
	if got := sink.runs[0].data[4]; !bytes.Equal(got, []byte{2, 1, 4, 3}) {
		t.Errorf("sample 4 is % X", got)
	}
}

func TestASenderThatIsNotAllowedIsForeign(t *testing.T) {
	_, sink, to := receive(t, `"allow":["192.0.2.7"]`)
	send(t, openSocket(t), to, oneSampleFrame(1, 0))
	sink.waitFor(t, "foreign 1")
}

func TestAVendorsFrameNeedsOnlySettings(t *testing.T) {
	_, sink, to := receive(t, `"idle_timeout":200000000,"channels":[{"name":"a"}],
		"frame":{"byte_order":"little","encoding":"float16","checksum":"none",
		"address_size":0,"function_size":0,"count_size":0,"index":"frames","first_index":1,
		"index_at":0,"index_size":2,"samples_at":3,"samples_per_frame":2}`)
	send(t, openSocket(t), to, []byte{1, 0, 5, 1, 2, 3, 4})
	sink.waitFor(t, "0/0.5 2-0 (no frame for 200ms)")
	if r := sink.runs[0]; r.shape.Encoding != sdk.Float16 || r.status[0] != 5 ||
		!bytes.Equal(r.data[0], []byte{1, 2, 3, 4}) {
		t.Errorf("the run is %+v", r)
	}
}

func TestCommandsWithNoSensor(t *testing.T) {
	in, sink, to := receive(t, `"start":"command"`)
	wantError(t, in.Stop(t.Context()), "no run")
	wantError(t, in.Start(t.Context(), sdk.StartOptions{Step: new(0.0)}), "cannot be 0")
	must(t, in.Start(t.Context(), sdk.StartOptions{Start: new(900.0), Step: new(-2.0)}))
	wantError(t, in.Start(t.Context(), sdk.StartOptions{}), "stop it first")
	send(t, openSocket(t), to, oneSampleFrame(1, 0))
	sink.waitFor(t, "900/-2 1-0 ()")
	must(t, in.Stop(t.Context()))
	must(t, in.Start(t.Context(), sdk.StartOptions{}))
	sink.waitFor(t, "900/-2 1-0 (stopped by command), 0/0.5 0-0 ()")
}

func TestFramesOnEitherSideOfAnAcknowledgementAreKept(t *testing.T) {
	sensor := openSocket(t)
	in, sink, to := receive(t, fmt.Sprintf(`"start":"command","sensor":%q,"reorder_time":3600000000000,
		"commands":{"start":"AA","start_ack":"AB","timeout":60000000000}`, sensor.LocalAddr()))
	result := make(chan error)
	go func() { result <- in.Start(t.Context(), sdk.StartOptions{}) }()
	b := make([]byte, 9)
	if n, err := sensor.Read(b); !bytes.Equal(b[:n], []byte{0xAA}) {
		t.Fatalf("the command is % X, %v", b[:n], err)
	}
	wantError(t, in.Stop(t.Context()), "another start or stop")
	send(t, sensor, to, oneSampleFrame(1, 1), []byte{0xAB})
	must(t, <-result)
	send(t, sensor, to, oneSampleFrame(1, 0), oneSampleFrame(1, 2))
	sink.waitFor(t, "0/0.5 3-0 ()")
}

func TestASilentSensorFailsStartAndStillEndsTheRun(t *testing.T) {
	sensor := openSocket(t)
	in, sink, to := receive(t, fmt.Sprintf(`"sensor":%q,"commands":{"timeout":5000000,"retries":2}`, sensor.LocalAddr()))
	wantError(t, in.Start(t.Context(), sdk.StartOptions{Start: new(9.0)}), "did not acknowledge start (sent 3 times")
	for range 3 {
		_, err := sensor.Read(make([]byte, 9))
		must(t, err)
	}
	send(t, sensor, to, oneSampleFrame(1, 0))
	sink.waitFor(t, "0/0.5 1-0 ()")
	wantError(t, in.Stop(t.Context()), "the run has ended, but")
	sink.waitFor(t, "0/0.5 1-0 (stopped by command, which the sensor did not acknowledge)")
}

func TestABusyPortIsAnError(t *testing.T) {
	in, err := configure(t, fmt.Sprintf(`"listen":%q`, openSocket(t).LocalAddr()))
	must(t, err)
	wantError(t, in.Receive(t.Context(), &fakeSink{}), "opening the port")
	wantError(t, in.Stop(t.Context()), "not listening")
}

func TestAFaultySensorsSamplesAreStoredInPlaceOrLost(t *testing.T) {
	// Few enough datagrams for any socket buffer, however long the receiver stalls.
	const samples, restartAt = 1200, 800
	in, sink, to := receive(t, `"sensor":"127.0.0.1:1","commands":{"retries":20},
		"frame":{"first_index":4294967000},"reorder_time":1000000000`)
	sensor, err := plant.StartRope(plant.RopeConfig{
		To: to.String(), OnCommand: true, Samples: samples, FrameSamples: 8, Rate: 20_000,
		Rope: ropemodel.Random(1, ropemodel.Plan{LengthMM: 600, SpacingMM: 0.5}),
		Faults: plant.RopeFaults{
			Seed: 1, Drop: 0.05, Damage: 0.05, Repeat: 0.05, Reorder: 0.1, Garbage: 0.05,
			FirstIndex: 4294967000, RestartAt: restartAt, Status: 3, StatusFrom: 0, StatusTo: 8, DeafTo: 1,
		},
	})
	must(t, err)
	defer sensor.Close()
	in.Sensor = sensor.Address()
	must(t, in.Start(t.Context(), sdk.StartOptions{}))
	must(t, sensor.Wait(t.Context()))
	must(t, in.Stop(t.Context()))

	counts := sensor.Counts()
	if len(sink.runs) != 2 {
		t.Fatalf("the sink has %q", sink)
	}
	first := sink.runs[0]
	second := sink.runs[1]
	if first.next != restartAt || second.next != samples-restartAt || first.lost+second.lost != counts.LostSamples ||
		first.status[0] != 3 ||
		sink.counts["bad_frames"] != counts.Damaged+counts.Garbage || sink.counts["repeated"] != counts.Repeated {
		t.Errorf("the sink has %q after %+v", sink, counts)
	}
	for i, r := range sink.runs {
		for n, data := range r.data {
			want := make([]int16, len(data)/2)
			sensor.Fill(0, int64(i)*restartAt+n, want)
			if packed, _ := binary.Append(nil, binary.LittleEndian, want); !bytes.Equal(data, packed) {
				t.Errorf("run %d has the wrong samples at %d", i, n)
			}
		}
	}
}

func TestTheLogSaysWhyFramesAreIgnored(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	in, sink, to := receive(t, `"start":"command","sensor_address":1`)
	send(t, openSocket(t), to, withChecksum(1, 9), oneSampleFrame(2, 0), oneSampleFrame(1, 0), oneSampleFrame(1, 1))
	sink.waitFor(t, "ignored 4")
	wantError(t, in.Stop(t.Context()), "no run")
	for _, want := range []string{
		"frame.data_function",
		"sensor_address",
		"[01 04 00 00 00 00 00 00 01 01 02 03 00",
		"no run is under way",
	} {
		if strings.Count(logged.String(), want) != 1 {
			t.Errorf("%q is not once in:\n%s", want, &logged)
		}
	}

	must(t, in.Start(t.Context(), sdk.StartOptions{}))
	must(t, in.Stop(t.Context()))
	send(t, openSocket(t), to, oneSampleFrame(1, 0), oneSampleFrame(1, 1))
	sink.waitFor(t, "0/0.5 0-0 (stopped by command), ignored 6")
	wantError(t, in.Stop(t.Context()), "no run")
	if strings.Count(logged.String(), "no run is under way") != 2 {
		t.Errorf("frames after a further run are ignored without a word:\n%s", &logged)
	}
}
