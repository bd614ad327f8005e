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
		{
			Name: "description",
			Rule: "it says what it is, and explains each setting",
			run:  checkDescription,
		},
		{
			Name: "settings",
			Rule: "it takes good settings, and connects to nothing for that",
			run:  checkSettings,
		},
		{
			Name: "bad-settings",
			Rule: "it answers bad settings with mistakes, and lives",
			run:  checkBadSettings,
		},
		{
			Name: "lifeline",
			Rule: "it gives signs of life, and exits when the agent has gone",
			run:  checkLifeline,
		},
	}
}

func checkDescription(t *checkRun) error {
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
		errs = append(errs, checkSetting(s, path, list[:i]))
		errs = append(errs, checkDescribed(s.Fields, path+"."))
	}
	return errors.Join(errs...)
}

// checkSetting checks one setting's description. earlier has the settings before it in the same table.
func checkSetting(s *wire.Setting, path string, earlier []*wire.Setting) error {
	switch {
	case s.Name == "" || hasSetting(earlier, s.Name):
		return fmt.Errorf("the setting %q has no name of its own", path)
	case s.Type <= wire.Setting_TYPE_UNSET || s.Type > wire.Setting_MAP:
		return fmt.Errorf("the setting %s has no type", path)
	case s.Help == "":
		return fmt.Errorf("the setting %s has no help", path)
	case s.Default == "":
		return nil
	}
	if _, err := settings.Parse(s.Type, s.Default); err != nil {
		return fmt.Errorf("the default of %s: %w", path, err)
	}
	return nil
}

func hasSetting(list []*wire.Setting, name string) bool {
	return slices.ContainsFunc(list, func(s *wire.Setting) bool { return s.Name == name })
}

// configure gives settings to a plugin of any kind.
func (p *process) configure(id uint32, o object) ([]*wire.Mistake, error) {
	d := p.description
	text := encode(o)
	switch {
	case d.Kind == wire.KindInput && d.Stream:
		answer, err := call(p.checkRun, wire.NewStreamClient(p.conn).Configure, &wire.StreamConfig{Id: id, Settings: text})
		return answer.GetMistakes(), err
	case d.Kind == wire.KindInput:
		device, err := p.describeDevice(id, o, object{})
		return device.GetMistakes(), err
	case d.Kind == wire.KindProcessor && d.Stream:
		answer, err := call(p.checkRun, wire.NewAnalyzerClient(p.conn).Configure, &wire.ProcessorConfig{
			Id:       id,
			Settings: text,
			Shapes:   []*wire.Shape{p.shape()},
		})
		return answer.GetMistakes(), err
	case d.Kind == wire.KindProcessor:
		config := &wire.ProcessorConfig{Id: id, Settings: text}
		answer, err := call(p.checkRun, wire.NewProcessorClient(p.conn).Configure, config)
		return answer.GetMistakes(), err
	default:
		answer, err := call(p.checkRun, wire.NewOutputClient(p.conn).Configure, &wire.OutputConfig{Settings: text})
		return answer.GetMistakes(), err
	}
}

// mistakesError adds the mistakes that a plugin has found in good settings to the call's error.
func mistakesError(mistakes []*wire.Mistake, err error) error {
	for _, m := range mistakes {
		err = errors.Join(err, fmt.Errorf("it refuses the settings: %s", strings.TrimPrefix(m.Path+": "+m.Message, ": ")))
	}
	return err
}

// startConfigured starts a process that has the working settings under each of these ids.
func (t *checkRun) startConfigured(ids ...uint32) *process {
	p := t.start()
	for _, id := range ids {
		mistakes, err := p.configure(id, t.settings())
		t.must("Configure", mistakesError(mistakes, err))
	}
	return p
}

func checkSettings(t *checkRun) error {
	t.startConfigured(1)
	if t.relay == nil {
		return nil
	}
	time.Sleep(backgroundWorkTime) // It may connect in the background.
	if t.relay.activity.Load() > 0 {
		return errors.New("it connected to its peer, and `rollcall check` must touch nothing")
	}
	return nil
}

func checkBadSettings(t *checkRun) error {
	all := variants(t.settings(), t.Description.Settings, t.dir)
	firstInvalid := len(all)
	for _, text := range t.Invalid {
		all = append(all, variant{change: text, settings: t.settings(text)})
	}
	p := t.start()
	for i, v := range all {
		mistakes, err := p.configure(uint32(i), v.settings)
		if err == nil && len(mistakes) == 0 && i >= firstInvalid {
			err = errors.New("it reports no mistake")
		}
		for _, m := range mistakes {
			err = errors.Join(err, t.checkMistake(m))
		}
		t.must("with "+v.change, err)
	}
	mistakes, err := p.configure(uint32(len(all)), t.settings())
	t.must("Configure, after the bad settings", mistakesError(mistakes, err))
	return nil
}

func (t *checkRun) checkMistake(m *wire.Mistake) error {
	key, _, _ := strings.Cut(strings.ReplaceAll(m.Path, "[", "."), ".")
	switch {
	case m.Message == "":
		return errors.New("a mistake has no message")
	case mentionsPanic(m.Message):
		return errors.New(m.Message)
	case key != "" && !hasSetting(t.Description.Settings, key):
		return fmt.Errorf("it blames %q, which is not one of its settings", m.Path)
	}
	return nil
}

func checkLifeline(t *checkRun) error {
	p := t.start()
	_, err := await(t, p.heartbeats.Recv)
	t.must("the first beat", err)
	err = checkDuration(3*wire.BeatInterval, func() {
		_, err := await(t, p.heartbeats.Recv)
		t.must("the next beat", err)
	})
	t.must("the time between two beats", err)

	p.breakWatch()
	return t.eventually(func() error {
		if !p.client.Exited() {
			return errors.New("it still runs, though its Watch stream has broken")
		}
		return nil
	})
}
