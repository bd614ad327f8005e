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

// hopeless is how long a call that cannot succeed is left to run.
const hopeless = 500 * time.Millisecond

func outputChecks() []Check {
	return []Check{
		{"write", "it stores a batch with each kind of record that it takes, and closes", checkWrite},
		{"replay", "a batch that comes again is stored once", checkOutputReplay},
		{"restart", "what it has acknowledged outlives kill -9, and a new process goes on", checkOutputRestart},
		{"outage", "while its server is down it neither acknowledges nor refuses, and then it goes on", checkServerOutage},
		{"cancel", "a write to a silent server is not acknowledged, and ends when it is cancelled", checkCancelledWrite},
	}
}

type output struct {
	*process
	rpc     wire.OutputClient
	opening *wire.OpenRequest
}

func (t *trial) startOutput() *output {
	o := &output{
		process: t.startConfigured(1),
		opening: &wire.OpenRequest{Name: sampleName, StateDir: filepath.Join(t.dir, "state")},
	}
	o.rpc = wire.NewOutputClient(o.conn)
	t.must("making the state folder", os.MkdirAll(o.opening.StateDir, 0o700))
	return o
}

func (o *output) batch() *wire.Batch { return o.sampleBatch(o.Description.RecordKinds) }

// deliver does as the agent: it opens, goes on after the output's mark, and tries again.
func (o *output) deliver(b *wire.Batch) {
	var written *wire.Written
	o.must("delivering a batch", o.eventually(func() error {
		opened, err := call(o.trial, o.rpc.Open, o.opening)
		if err == nil && opened.Mark != b.Mark {
			written, err = call(o.trial, o.rpc.Write, b)
		}
		if errors.Is(err, errDied) {
			o.must("delivering a batch", err)
		}
		return err
	}))
	for _, r := range written.GetRefusals() {
		o.must("delivering a batch", fmt.Errorf("it refused the ordinary record %d: %s", r.Index, r.Reason))
	}
}

// mark returns the output's own, which is "" unless it resumes.
func (o *output) mark() string {
	opened, err := call(o.trial, o.rpc.Open, o.opening)
	o.must("Open", err)
	return opened.Mark
}

func (t *trial) stored() string {
	if t.Stored == nil {
		return ""
	}
	all, err := t.Stored()
	t.must("listing what is stored", err)
	return all
}

// gained fails if what is stored is known, and is as it was.
func (t *trial) gained(before string) error {
	if t.Stored != nil && t.stored() == before {
		return errors.New("it acknowledged a batch, and nothing more is stored")
	}
	return nil
}

func checkWrite(t *trial) error {
	o := t.startOutput()
	before := t.stored()
	b := o.batch()
	o.deliver(b)
	if mark := o.mark(); mark != "" && mark != b.Mark {
		return fmt.Errorf("its last mark is %q, after the batch %q", mark, b.Mark)
	}
	_, err := call(t, o.rpc.Close, &wire.Empty{})
	t.must("Close", err)
	return t.gained(before)
}

func checkOutputReplay(t *trial) error {
	o := t.startOutput()
	b := o.batch()
	o.deliver(b)
	before := t.stored()
	o.deliver(b)
	o.kill()
	t.startOutput().deliver(b)
	if t.Stored == nil {
		return Skipped("it takes the batch again; to see whether that doubles it needs a list of what is stored")
	} else if t.stored() != before {
		return errors.New("what is stored has changed; key each record, or keep the batch's mark with it")
	}
	return nil
}

func checkOutputRestart(t *trial) error {
	o := t.startOutput()
	before := t.stored()
	b := o.batch()
	o.deliver(b)
	mark := o.mark()
	o.kill()
	t.must("after kill -9", t.gained(before))
	o = t.startOutput()
	before = t.stored()
	if after := o.mark(); after != mark {
		return fmt.Errorf("its last mark was %q, and is %q in a new process", mark, after)
	}
	o.deliver(o.batch())
	return t.gained(before)
}

// writeInVain starts an output, takes its server away, and writes a batch until that fails or is cancelled.
func (t *trial) writeInVain(m mode) (*output, *wire.Batch) {
	o := t.startOutput()
	o.deliver(o.batch())
	if t.relay.heard.Load() == 0 {
		t.must("delivering a batch", errors.New("it acknowledged, and had not connected to its peer"))
	}
	b := o.batch()
	t.setPeer(m)
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer time.AfterFunc(hopeless, cancel).Stop()
	switch written, err := o.rpc.Write(ctx, b); {
	case len(written.GetRefusals()) > 0:
		t.must("with the server away", fmt.Errorf("it refused a record for good, where an error would keep it: %s", written.Refusals[0].Reason))
	case err == nil:
		t.must("with the server away", errors.New("it acknowledged a batch, which is then lost"))
	}
	return o, b
}

func checkServerOutage(t *trial) error {
	if t.relay == nil {
		return noPeer
	}
	o, b := t.writeInVain(down)
	before := t.stored()
	t.setPeer(passing)
	o.deliver(b)
	return t.gained(before)
}

func checkCancelledWrite(t *trial) error {
	if t.relay == nil {
		return noPeer
	}
	o, _ := t.writeInVain(silent)
	start := time.Now()
	// Close may well fail, with no server to take leave of. It must not wait for the write.
	if _, err := call(t, o.rpc.Close, &wire.Empty{}); errors.Is(err, errDied) || time.Since(start) >= t.Patience {
		return fmt.Errorf("closing after the write was cancelled: %w", err)
	}
	return nil
}
