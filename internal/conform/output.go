package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// cancelWriteAfter is how long a call that cannot succeed is left to run.
const cancelWriteAfter = 500 * time.Millisecond

func outputChecks() []Check {
	return []Check{
		{
			Name: "write",
			Rule: "it stores a batch with each kind of record that it takes, and closes",
			run:  checkWrite,
		},
		{
			Name: "replay",
			Rule: "a batch that comes again is stored once",
			run:  checkOutputReplay,
		},
		{
			Name: "restart",
			Rule: "what it has acknowledged outlives kill -9, and a new process goes on",
			run:  checkOutputRestart,
		},
		{
			Name: "outage",
			Rule: "while its server is down it neither acknowledges nor refuses, and then it goes on",
			run:  checkServerOutage,
		},
		{
			Name: "cancel",
			Rule: "a write to a silent server is not acknowledged, and ends when it is cancelled",
			run:  checkCancelledWrite,
		},
	}
}

type output struct {
	*process
	rpc         wire.OutputClient
	openRequest *wire.OpenRequest
}

func (t *checkRun) startOutput() *output {
	o := &output{
		process:     t.startConfigured(1),
		openRequest: &wire.OpenRequest{Name: sampleName, StateDir: filepath.Join(t.dir, "state")},
	}
	o.rpc = wire.NewOutputClient(o.conn)
	t.must("making the state folder", os.MkdirAll(o.openRequest.StateDir, 0o700))
	return o
}

func (o *output) batch() *wire.Batch { return o.sampleBatch(o.Description.RecordKinds) }

// deliver does as the agent does: it tries until the batch is written.
func (o *output) deliver(b *wire.Batch) {
	var written *wire.Written
	err := o.eventually(func() error {
		var err error
		written, err = o.openAndWrite(b)
		if errors.Is(err, errDied) {
			o.must("delivering a batch", err)
		}
		return err
	})
	o.must("delivering a batch", err)
	for _, r := range written.GetRefusals() {
		o.must("delivering a batch", fmt.Errorf("it refused the ordinary record %d: %s", r.Index, r.Reason))
	}
}

// openAndWrite writes nothing if the output's mark shows that it has the batch.
func (o *output) openAndWrite(b *wire.Batch) (*wire.Written, error) {
	opened, err := call(o.checkRun, o.rpc.Open, o.openRequest)
	if err != nil {
		return nil, err
	}
	if opened.Mark == b.Mark {
		return &wire.Written{}, nil
	}
	return call(o.checkRun, o.rpc.Write, b)
}

// lastMark returns the mark that the output reports, which is "" unless it is a Resumer.
func (o *output) lastMark() string {
	opened, err := call(o.checkRun, o.rpc.Open, o.openRequest)
	o.must("Open", err)
	return opened.Mark
}

func (t *checkRun) stored() string {
	if t.Stored == nil {
		return ""
	}
	all, err := t.Stored()
	t.must("listing what is stored", err)
	return all
}

// checkStoredMore fails if the stored contents can be listed and are still the same as before.
func (t *checkRun) checkStoredMore(before string) error {
	if t.Stored != nil && t.stored() == before {
		return errors.New("it acknowledged a batch, and nothing more is stored")
	}
	return nil
}

func checkWrite(t *checkRun) error {
	o := t.startOutput()
	before := t.stored()
	b := o.batch()
	o.deliver(b)
	if mark := o.lastMark(); mark != "" && mark != b.Mark {
		return fmt.Errorf("its last mark is %q, after the batch %q", mark, b.Mark)
	}
	_, err := call(t, o.rpc.Close, &wire.Empty{})
	t.must("Close", err)
	return t.checkStoredMore(before)
}

func checkOutputReplay(t *checkRun) error {
	o := t.startOutput()
	b := o.batch()
	o.deliver(b)
	before := t.stored()
	o.deliver(b)
	o.kill()
	t.startOutput().deliver(b)
	if t.Stored == nil {
		return Skipped("it takes the batch again; to see whether that doubles it needs a list of what is stored")
	}
	if t.stored() != before {
		return errors.New("what is stored has changed; key each record, or keep the batch's mark with it")
	}
	return nil
}

func checkOutputRestart(t *checkRun) error {
	o := t.startOutput()
	before := t.stored()
	b := o.batch()
	o.deliver(b)
	lastMark := o.lastMark()
	o.kill()
	t.must("after kill -9", t.checkStoredMore(before))
	o = t.startOutput()
	before = t.stored()
	if after := o.lastMark(); after != lastMark {
		return fmt.Errorf("its last mark was %q, and is %q in a new process", lastMark, after)
	}
	o.deliver(o.batch())
	return t.checkStoredMore(before)
}

// writeWhileAway starts an output, takes its server away, and writes a batch until that fails or is cancelled.
func (t *checkRun) writeWhileAway(m relayMode) (*output, *wire.Batch) {
	o := t.startOutput()
	o.deliver(o.batch())
	if t.relay.activity.Load() == 0 {
		t.must("delivering a batch", errors.New("it acknowledged, and had not connected to its peer"))
	}
	b := o.batch()
	t.setPeer(m)
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	timer := time.AfterFunc(cancelWriteAfter, cancel)
	defer timer.Stop()

	written, err := o.rpc.Write(ctx, b)
	if refusals := written.GetRefusals(); len(refusals) > 0 {
		t.must("with the server away", fmt.Errorf("it refused a record for good, where an error would keep it: %s", refusals[0].Reason))
	}
	if err == nil {
		t.must("with the server away", errors.New("it acknowledged a batch, which is then lost"))
	}
	return o, b
}

func checkServerOutage(t *checkRun) error {
	if t.relay == nil {
		return errNoPeer
	}
	o, b := t.writeWhileAway(modeDown)
	before := t.stored()
	t.setPeer(modePassing)
	o.deliver(b)
	return t.checkStoredMore(before)
}

func checkCancelledWrite(t *checkRun) error {
	if t.relay == nil {
		return errNoPeer
	}
	o, _ := t.writeWhileAway(modeSilent)
	start := time.Now()
	// Close may well fail, with its server away. It must not wait for the write.
	_, err := call(t, o.rpc.Close, &wire.Empty{})
	if errors.Is(err, errDied) || time.Since(start) >= t.Patience {
		return fmt.Errorf("closing after the write was cancelled: %w", err)
	}
	return nil
}
