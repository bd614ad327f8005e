// Package file is the output that appends records to a file or prints them. Each record is in the
// file once and whole, whatever crashes.
//
// Start at output.append. It saves a batch in the journal (journal.go) before it writes it, so that
// recover.go can keep or cut off what a crash has left.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the output "file".
func Serve() {
	sdk.ServeOutput[output]("file",
		sdk.Summary("Writes JSON lines, CSV or line protocol to a file or to standard output"),
		sdk.Setup(setup),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent),
		sdk.KindsOnRequest(sdk.KindBlock))
}

const standardOutput = "-"

type output struct {
	Path       string        `type:"path" required:"true" help:"the file, whose folder is created, or \"-\" for standard output" example:"\"out.jsonl\""`
	Format     string        `choices:"jsonl,csv,influx" default:"jsonl" help:"JSON lines, a table with a row for each point, or InfluxDB line protocol"`
	Unsigned   bool          `default:"false" help:"in line protocol, write unsigned points as unsigned fields, which InfluxDB 1.x lacks"`
	RotateSize int64         `type:"size" help:"start a new file before this size is passed; by default never" example:"\"100MB\""`
	RotateAge  time.Duration `help:"start a new file when this one is so old; by default never" example:"\"1d\""`
	Keep       int           `min:"1" help:"how many rotated files to keep; by default all" example:"30"`

	disk disk
	now  func() time.Time

	encoder       encoder
	stateDir      string
	journal       *journal
	state         state
	lock          *lock     // nil when printing
	stdout        io.Writer // nil unless printing
	headerPrinted bool
}

func setup(o *output) {
	o.disk = realDisk{}
	o.now = time.Now
}

func (o *output) Validate() error {
	var errs []error
	if o.Path == standardOutput && o.RotateSize > 0 {
		errs = append(errs, sdk.Invalid("rotate_size", "standard output cannot be rotated"))
	}
	if o.Path == standardOutput && o.RotateAge > 0 {
		errs = append(errs, sdk.Invalid("rotate_age", "standard output cannot be rotated"))
	}
	if o.Keep > 0 && o.RotateSize == 0 && o.RotateAge == 0 {
		errs = append(errs, sdk.Invalid("keep", "it needs rotate_size or rotate_age"))
	}
	if o.Unsigned && o.Format != formatInflux {
		errs = append(errs, sdk.Invalid("unsigned", `it is only for format = "influx"`))
	}
	return errors.Join(errs...)
}

func (o *output) Open(_ context.Context, env sdk.OutputEnv) (err error) {
	defer func() {
		if err != nil {
			o.lock.release()
			o.lock = nil
		}
	}()
	o.encoder.format = o.Format
	o.encoder.lines.Unsigned = o.Unsigned
	o.stateDir = env.StateDir

	if o.Path == standardOutput {
		o.stdout = env.Stdout
	} else {
		if err := o.claimPath(); err != nil {
			return err
		}
	}
	o.journal, o.state, err = openJournal(o.disk, o.stateDir)
	if err != nil {
		return err
	}
	return o.resolvePending(afterRestart)
}

func (o *output) LastMark() string { return o.state.Mark }

func (o *output) Close() error {
	defer o.lock.release()
	return o.resolvePending(afterError)
}

func (o *output) Write(_ context.Context, b *sdk.Batch) error {
	if o.Path == standardOutput {
		return o.print(b)
	}
	if err := o.claimPath(); err != nil {
		return err
	}
	if err := o.resolvePending(afterError); err != nil {
		return err
	}
	text := o.encoder.encode(b)
	if err := o.append(text, b.Mark); err != nil {
		repairErr := o.resolvePending(afterError)
		return errors.Join(err, repairErr)
	}
	return nil
}

// print writes a batch to standard output. It saves no mark, because the agent prints the text only after Write has
// returned, so the batch may yet be lost.
func (o *output) print(b *sdk.Batch) error {
	if o.state.Mark != "" { // left from a time when the output had a file
		if err := o.save(state{}); err != nil {
			return err
		}
	}
	text := o.encoder.encode(b)
	if !o.headerPrinted {
		text = append(header(o.Format), text...)
	}
	if _, err := o.stdout.Write(text); err != nil {
		return err
	}
	o.headerPrinted = true
	return nil
}

// append opens the file anew for each batch, and so follows whatever the user
// or logrotate has done to it.
func (o *output) append(text []byte, mark string) error {
	if err := o.rotateIfDue(len(text)); err != nil {
		return err
	}
	f, err := os.OpenFile(o.lock.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, filePermissions)
	if err != nil {
		return err
	}
	defer f.Close()

	info, err := f.Stat()
	if err != nil {
		return err
	}
	before, err := readAt(f, max(0, info.Size()-anchorBytes), min(anchorBytes, info.Size()))
	if err != nil {
		return err
	}
	switch {
	case len(before) == 0:
		text = append(header(o.Format), text...)
	case before[len(before)-1] != '\n': // somebody else's unfinished line
		text = append([]byte("\n"), text...)
	}

	next := state{
		Mark:    o.state.Mark,
		Path:    o.lock.path,
		Inode:   inode(info),
		Started: o.startTime(info),
		Pending: newPendingBatch(mark, info.Size(), before, text),
	}
	if err := o.save(next); err != nil {
		return err
	}
	if err := o.writeDurably(f, text, info.Size() == 0); err != nil {
		return err
	}
	o.finishPending(true)
	return nil
}

// writeDurably writes and syncs text. The name of a new file is durable only once its folder is synced too.
func (o *output) writeDurably(f *os.File, text []byte, isNew bool) error {
	if err := o.disk.write(f, text); err != nil {
		return err
	}
	if err := o.disk.sync(f); err != nil {
		return err
	}
	if !isNew {
		return nil
	}
	return o.disk.syncFolder(filepath.Dir(o.lock.path))
}

// finishPending ends the pending batch, and records in the journal whether it is stored. Recovery can tell that from
// the output file itself, so the record matters only if the file is later moved or deleted. A failure to save it
// therefore does not stop the output.
func (o *output) finishPending(stored bool) {
	if stored {
		o.state.Mark = cmp.Or(o.state.Pending.Mark, o.state.Mark)
	}
	o.state.Pending = nil
	if err := o.journal.save(o.state); err != nil && stored {
		log.Printf("the batch is in %s, but noting so failed: %v", o.state.Path, err)
	}
}

func (o *output) save(s state) error {
	if err := o.journal.save(s); err != nil {
		return fmt.Errorf("saving the output's state: %w", err)
	}
	o.state = s
	return nil
}
