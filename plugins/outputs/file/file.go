// Package file is the output that appends records to a file, each of them once
// and whole whatever crashes, or prints them.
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
	sdk.ServeOutput[output]("file", sdk.Summary("Writes JSON lines, CSV or line protocol to a file or to standard output"), sdk.Setup(setup),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent), sdk.KindsOnRequest(sdk.KindBlock))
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

	encoder  encoder
	stateDir string
	journal  *journal
	state    state
	lock     *lock     // nil when printing
	stdout   io.Writer // nil unless printing
	printed  bool
}

func setup(o *output) {
	o.disk = realDisk{}
	o.now = time.Now
}

func (o *output) Validate() error {
	var errs []error
	refuse := func(when bool, key, message string) {
		if when {
			errs = append(errs, sdk.Invalid(key, "%s", message))
		}
	}
	refuse(o.Path == standardOutput && o.RotateSize > 0, "rotate_size", "standard output cannot be rotated")
	refuse(o.Path == standardOutput && o.RotateAge > 0, "rotate_age", "standard output cannot be rotated")
	refuse(o.Keep > 0 && o.RotateSize == 0 && o.RotateAge == 0, "keep", "it needs rotate_size or rotate_age")
	refuse(o.Unsigned && o.Format != formatInflux, "unsigned", `it is only for format = "influx"`)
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
	} else if err := o.claim(); err != nil {
		return err
	}
	o.journal, o.state, err = openJournal(o.disk, o.stateDir)
	if err != nil {
		return err
	}
	return o.settle(true)
}

func (o *output) LastMark() string { return o.state.Mark }

func (o *output) Close() error {
	defer o.lock.release()
	return o.settle(false)
}

func (o *output) Write(_ context.Context, b *sdk.Batch) error {
	if o.Path == standardOutput {
		return o.print(b)
	}
	if err := o.claim(); err != nil {
		return err
	}
	if err := o.settle(false); err != nil {
		return err
	}
	if err := o.append(o.encoder.encode(b), b.Mark); err != nil {
		return errors.Join(err, o.settle(false))
	}
	return nil
}

// print keeps no mark, because the agent prints only after Write has returned.
func (o *output) print(b *sdk.Batch) error {
	if o.state.Mark != "" { // left from a time when the output had a file
		if err := o.save(state{}); err != nil {
			return err
		}
	}
	text := o.encoder.encode(b)
	if !o.printed {
		text = append(header(o.Format), text...)
	}
	_, err := o.stdout.Write(text)
	o.printed = o.printed || err == nil
	return err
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
	before, err := readAt(f, max(0, info.Size()-anchorSize), min(anchorSize, info.Size()))
	if err != nil {
		return err
	}
	switch {
	case len(before) == 0:
		text = append(header(o.Format), text...)
	case before[len(before)-1] != '\n': // somebody else's unfinished line
		text = append([]byte("\n"), text...)
	}

	next := state{Mark: o.state.Mark, Path: o.lock.path, Inode: inode(info), Born: o.born(info)}
	next.Pending = newIntent(mark, info.Size(), before, text)
	if err := o.save(next); err != nil {
		return err
	}
	if err := o.disk.write(f, text); err != nil {
		return err
	}
	if err := o.disk.sync(f); err != nil {
		return err
	}
	if info.Size() == 0 {
		if err := o.disk.syncFolder(filepath.Dir(o.lock.path)); err != nil {
			return err
		}
	}
	o.conclude(true)
	return nil
}

// conclude ends the pending batch. Noting that in the journal keeps the answer
// if the file is later taken away. Until then the file itself gives the same
// answer, so a failure here need not stop the output.
func (o *output) conclude(stored bool) {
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
