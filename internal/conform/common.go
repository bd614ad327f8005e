package conform

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

func commonChecks() []Check {
	return []Check{
		{"description", "it says what it is, and explains each setting", checkDescription},
		{"settings", "it takes good settings, and connects to nothing for that", checkSettings},
		{"bad-settings", "it answers bad settings with mistakes, and lives", checkBadSettings},
		{"lifeline", "it gives signs of life, and exits when the agent has gone", checkLifeline},
	}
}

func checkDescription(t *trial) error {
	d := t.Description
	file := strings.TrimSuffix(filepath.Base(t.Program), ".exe")
	want := "rollcall-" + d.Kind + "-" + d.Name
	switch {
	case kindChecks(d) == nil:
		return fmt.Errorf("its kind is %q, and not input, processor or output", d.Kind)
	case d.Name == "":
		return errors.New("it has no name")
	case strings.HasPrefix(file, "rollcall-") && file != want:
		return fmt.Errorf("it is the %s %q, so the agent looks for a file named %s", d.Kind, d.Name, want)
	case d.Kind == wire.KindOutput && len(d.RecordKinds) == 0:
		return errors.New("it takes no kind of record")
	}
	return checkDescribed(d.Settings, "")
}

func checkDescribed(list []*wire.Setting, prefix string) error {
	var errs []error
	for i, s := range list {
		path := prefix + s.Name
		switch _, err := settings.Parse(s.Type, s.Default); {
		case s.Name == "" || slices.ContainsFunc(list[:i], func(other *wire.Setting) bool { return other.Name == s.Name }):
			errs = append(errs, fmt.Errorf("the setting %q has no name of its own", path))
		case s.Type <= wire.Setting_TYPE_UNSET || s.Type > wire.Setting_MAP:
			errs = append(errs, fmt.Errorf("the setting %s has no type", path))
		case s.Help == "":
			errs = append(errs, fmt.Errorf("the setting %s has no help", path))
		case s.Default != "" && err != nil:
			errs = append(errs, fmt.Errorf("the default of %s: %w", path, err))
		}
		errs = append(errs, checkDescribed(s.Fields, path+"."))
	}
	return errors.Join(errs...)
}

// configure gives settings to a plugin of any kind.
func (p *process) configure(id uint32, o object) ([]*wire.Mistake, error) {
	switch d, text := p.description, encode(o); {
	case d.Kind == wire.KindInput && d.Stream:
		answer, err := call(p.trial, wire.NewStreamClient(p.conn).Configure, &wire.StreamConfig{Id: id, Settings: text})
		return answer.GetMistakes(), err
	case d.Kind == wire.KindInput:
		device, err := p.describeDevice(id, o, object{})
		return device.GetMistakes(), err
	case d.Kind == wire.KindProcessor && d.Stream:
		answer, err := call(p.trial, wire.NewAnalyzerClient(p.conn).Configure, &wire.ProcessorConfig{
			Id:       id,
			Settings: text,
			Shapes:   []*wire.Shape{p.shape()},
		})
		return answer.GetMistakes(), err
	case d.Kind == wire.KindProcessor:
		answer, err := call(p.trial, wire.NewProcessorClient(p.conn).Configure, &wire.ProcessorConfig{Id: id, Settings: text})
		return answer.GetMistakes(), err
	default:
		answer, err := call(p.trial, wire.NewOutputClient(p.conn).Configure, &wire.OutputConfig{Settings: text})
		return answer.GetMistakes(), err
	}
}

func accepted(found []*wire.Mistake, err error) error {
	for _, m := range found {
		err = errors.Join(err, fmt.Errorf("it refuses the settings: %s", strings.TrimPrefix(m.Path+": "+m.Message, ": ")))
	}
	return err
}

// startConfigured starts a process that has the working settings under each of these ids.
func (t *trial) startConfigured(ids ...uint32) *process {
	p := t.start()
	for _, id := range ids {
		t.must("Configure", accepted(p.configure(id, t.settings())))
	}
	return p
}

func checkSettings(t *trial) error {
	t.startConfigured(1)
	if t.relay == nil {
		return nil
	}
	time.Sleep(100 * time.Millisecond) // for a connection that is made in the background
	if t.relay.heard.Load() > 0 {
		return errors.New("it connected to its peer, and `rollcall check` must touch nothing")
	}
	return nil
}

func checkBadSettings(t *trial) error {
	all := variants(t.settings(), t.Description.Settings, t.dir)
	firstInvalid := len(all)
	for _, text := range t.Invalid {
		all = append(all, variant{text, t.settings(text)})
	}
	p := t.start()
	for i, v := range all {
		found, err := p.configure(uint32(i), v.settings)
		if err == nil && len(found) == 0 && i >= firstInvalid {
			err = errors.New("it reports no mistake")
		}
		for _, m := range found {
			err = errors.Join(err, t.checkMistake(m))
		}
		t.must("with "+v.change, err)
	}
	t.must("Configure, after the bad settings", accepted(p.configure(uint32(len(all)), t.settings())))
	return nil
}

func (t *trial) checkMistake(m *wire.Mistake) error {
	key, _, _ := strings.Cut(strings.ReplaceAll(m.Path, "[", "."), ".")
	switch {
	case m.Message == "":
		return errors.New("a mistake has no message")
	case panicked(m.Message):
		return errors.New(m.Message)
	case key != "" && !slices.ContainsFunc(t.Description.Settings, func(s *wire.Setting) bool { return s.Name == key }):
		return fmt.Errorf("it blames %q, which is not one of its settings", m.Path)
	}
	return nil
}

func checkLifeline(t *trial) error {
	p := t.start()
	_, err := await(t, p.beats.Recv)
	t.must("the first beat", err)
	t.must("the time between two beats", within(3*wire.BeatInterval, func() {
		_, err := await(t, p.beats.Recv)
		t.must("the next beat", err)
	}))
	p.abandon()
	return t.eventually(func() error {
		if !p.client.Exited() {
			return errors.New("it still runs, though its Watch stream has broken")
		}
		return nil
	})
}
