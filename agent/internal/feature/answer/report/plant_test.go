package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// plant is a rig whose pipeline can change. Its meters are read every quarter hour.
type plant struct {
	*rig
	present []*sdk.Source
}

func newPlant(t *testing.T) *plant { return &plant{rig: newRig(t)} }

func onDay(n int) time.Time { return monday.AddDate(0, 0, n) }

// device makes a meter. Its facts are such as "shop=paint" and "parent=main".
func device(name string, facts ...string) *sdk.Source {
	s := meter(15 * time.Minute)
	s.Device = name
	for _, fact := range facts {
		key, value, _ := strings.Cut(fact, "=")
		switch key {
		case "parent":
			s.Meter = &sdk.Meter{Parent: value}
		case "unit":
			s.Points[0].Unit = value
		case "point":
			s.Points[0].Name = value
		default:
			if s.Tags == nil {
				s.Tags = map[string]string{}
			}
			s.Tags[key] = value
		}
	}
	return s
}

// declare puts a device in the pipeline, in the place of one with its name.
func (p *plant) declare(s *sdk.Source) {
	p.retire(s.Device)
	p.present = append(p.present, s)
}

func (p *plant) retire(name string) {
	p.present = slices.DeleteFunc(p.present, func(s *sdk.Source) bool { return s.Device == name })
}

// steady declares a meter that counts so much in each hour, and is read from one time to another, both included.
func (p *plant) steady(s *sdk.Source, perHour float64, from, to time.Time) {
	p.t.Helper()
	var values []float64
	for at := from; !at.After(to); at = at.Add(s.Interval) {
		values = append(values, 100000+perHour*at.Sub(monday).Hours())
	}
	p.read(s, from, values...)
}

func (p *plant) read(s *sdk.Source, from time.Time, values ...float64) {
	p.t.Helper()
	p.declare(s)
	p.add(series(s, from, 1, values...))
}

func (p *plant) makeReport(q Request) Report {
	p.t.Helper()
	q.Present = p.present
	return p.rig.makeReport(q)
}

func only(devices ...string) func(Series) bool {
	return func(s Series) bool { return slices.Contains(devices, s.Device) }
}

func virtualMeter(name, add, subtract string) config.VirtualMeter {
	return config.VirtualMeter{
		Name:     name,
		Input:    "meters",
		Point:    "energy",
		Add:      strings.Fields(add),
		Subtract: strings.Fields(subtract),
	}
}

func factor(t testing.TB, text string) ratio.Fraction {
	t.Helper()
	f, err := ratio.ParseFraction(text)
	must(t, err)
	return f
}

// figures gives each row's name, consumption and what is wrong with it.
func figures(rows []Row) (list []string) {
	for _, r := range rows {
		words := []string{r.Group + r.Device, r.Shift, r.Tariff, "-"}
		if r.Consumption != nil {
			words[3] = r.Consumption.String()
		}
		if r.Cost != nil {
			words = append(words, "costs "+r.Cost.String())
		}
		if r.Partial {
			words = append(words, "partial")
		} else if r.Estimated {
			words = append(words, "estimated")
		}
		if len(r.Missing) > 0 {
			words = append(words, fmt.Sprint("lacks ", r.Missing))
		}
		list = append(list, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return list
}

func expectFigures(t *testing.T, rows []Row, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, figures(rows)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// expectNotices wants one notice for each list of phrases, which are separated by "…".
func expectNotices(t *testing.T, made Report, want ...string) {
	t.Helper()
	if len(made.Notices) != len(want) {
		t.Fatalf("the notices are %q, want %q", made.Notices, want)
	}

	for i, phrases := range want {
		for phrase := range strings.SplitSeq(phrases, "…") {
			if !strings.Contains(made.Notices[i], phrase) {
				t.Errorf("the notice %q lacks %q", made.Notices[i], phrase)
			}
		}
	}
}
