// Package exec is the input that runs a program and reads the line protocol that it prints.
package exec

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the input "exec".
func Serve() {
	sdk.ServeInput[device]("exec", sdk.Summary("Runs a program that prints InfluxDB line protocol"))
}

type device struct {
	Command     string            `help:"the program and its arguments, quoted as for a shell, though none is run" required:"true" example:"\"./sensor.sh --port 2\""`
	Args        []string          `help:"further arguments, each passed as it stands" example:"[\"--label\", \"boiler's inlet\"]"`
	Dir         string            `type:"path" help:"the folder in which the program runs" default:"."`
	Environment map[string]string `help:"variables for the program" example:"{ LD_LIBRARY_PATH = \"/opt/vendor/lib\" }"`
	Secrets     map[string]string `help:"variables for the program whose values are never shown" secret:"true" example:"{ API_KEY = \"${API_KEY}\" }"`
	IgnoreError bool              `help:"read what the program prints even if its exit status is not 0" default:"false"`
	Link        string            `help:"names what programs share, such as a serial port, so that they run in turn; by default only those with the same command do" example:"\"/dev/ttyUSB0\""`
	Measurement string            `help:"read only the lines of this measurement" example:"\"disk\""`
	Match       map[string]string `help:"read only the lines with these tags" example:"{ host = \"press\" }"`
	Precision   string            `help:"the unit of the lines' timestamps" choices:"ns,us,ms,s" default:"ns"`
	MaxAge      time.Duration     `help:"a value whose timestamp is older than this is a problem; by default any age passes" example:"\"5m\""`
	Points      []point           `help:"the fields to keep" required:"true"`

	program  program
	wanted   []wanted       // for each point
	metering []sdk.Metering // for each point
}

type point struct {
	Name        string            `help:"the name under which the value is stored" required:"true" example:"\"temperature\""`
	Field       string            `help:"the field that holds it; by default the name" example:"\"temp_c\""`
	Type        string            `help:"the field's type: 1.5 and 1 are floats, 1i is an int and 1u a uint" choices:"float,int,uint,bool,string" default:"float"`
	Measurement string            `help:"the measurement of its line, in place of the device's" example:"\"disk\""`
	Match       map[string]string `help:"tags that its line must have, over the device's" example:"{ path = \"/var\" }"`
	Unit        string            `help:"the unit, for display" example:"\"°C\""`
	Counter     bool              `help:"the value is a running total" default:"false"`
	sdk.MeteringSettings
}

var types = map[string]sdk.Type{"float": sdk.Float, "int": sdk.Int, "uint": sdk.Uint, "bool": sdk.Bool, "string": sdk.String}

func (d *device) Describe() (sdk.Device, error) {
	var errs []error
	argv, err := shellquote.Split(d.Command)
	switch {
	case err != nil:
		errs = append(errs, sdk.Invalid("command", "it has a quote that is not closed, or ends in a backslash"))
	case len(argv) == 0 || argv[0] == "":
		errs = append(errs, sdk.Invalid("command", "it names no program"))
	}
	if d.MaxAge < 0 {
		errs = append(errs, sdk.Invalid("max_age", "it cannot be negative"))
	}
	d.program = program{argv: slices.Concat(argv, d.Args), dir: d.Dir, ignoreError: d.IgnoreError, grace: grace}
	for _, table := range []struct {
		key       string
		variables map[string]string
	}{{"environment", d.Environment}, {"secrets", d.Secrets}} {
		for name, value := range table.variables {
			if name == "" || strings.Contains(name, "=") {
				errs = append(errs, sdk.Invalid(table.key, "a variable's name cannot be empty or hold ="))
			}
			d.program.env = append(d.program.env, name+"="+value)
		}
	}
	var described sdk.Device
	for i, p := range d.Points {
		described.Points = append(described.Points, sdk.Point{
			Name:    p.Name,
			Type:    types[p.Type],
			Unit:    p.Unit,
			Counter: p.Counter,
		})
		d.wanted = append(d.wanted, d.want(p))
		metering := p.Metering(described.Points[i], func(key, format string, args ...any) {
			errs = append(errs, sdk.Invalid(fmt.Sprintf("points[%d].%s", i, key), format, args...))
		})
		d.metering = append(d.metering, metering)
	}
	if len(errs) > 0 {
		return described, errors.Join(errs...)
	}
	described.Link = d.link()
	described.Plan = []string{"run " + d.program.String()}
	if i := slices.IndexFunc(argv, func(word string) bool { return slices.Contains(shellWords, word) }); i >= 0 {
		described.Warnings = []string{fmt.Sprintf("no shell is run, so the program gets %q as an argument; to have one, write sh -c '…'", argv[i])}
	}
	// Not a mistake, since the program may yet be installed, and the other devices need not wait for that.
	if obstacle := d.program.obstacle(); obstacle != "" {
		described.Warnings = append(described.Warnings, cannotStart+obstacle)
	}
	return described, nil
}

// DescribeMetering gives what the pipeline declares of each point.
func (d *device) DescribeMetering() []sdk.Metering { return d.metering }

var shellWords = []string{"|", "||", "&&", ";", "<", ">", ">>", "2>&1", "2>/dev/null"}

// link keeps a script from running beside itself, which one with a lock file or a port cannot bear.
func (d *device) link() string {
	if d.Link != "" {
		return d.Link
	}
	// Without the folder, the name is the same on every member of a fleet.
	same := fmt.Appendf(nil, "%q %q", d.program.argv, d.Environment)
	return fmt.Sprintf("%s#%08x", filepath.Base(d.program.argv[0]), crc32.ChecksumIEEE(same))
}

func (d *device) want(p point) wanted {
	w := wanted{measurement: d.Measurement, tags: map[string]string{}, field: p.Name, typ: types[p.Type]}
	if p.Measurement != "" {
		w.measurement = p.Measurement
	}
	if p.Field != "" {
		w.field = p.Field
	}
	maps.Copy(w.tags, d.Match)
	maps.Copy(w.tags, p.Match)
	return w
}

func (d *device) Read(ctx context.Context, r *sdk.Reading) error {
	printed, err := d.program.run(ctx)
	if err != nil {
		return err
	}
	return d.fill(r, printed, time.Now())
}

// endOf1970 is the Unix time before which a timestamp falls when it is read in too fine a unit,
// and so does the end of a number that has a space between its thousands.
const endOf1970 = 365 * 24 * 60 * 60

// fill gives each point its value or its problem. The device's time is that of the oldest value.
func (d *device) fill(r *sdk.Reading, printed []byte, now time.Time) error {
	lines, garbled := parse(printed, d.Precision)
	switch {
	case len(lines) == 0 && garbled != nil:
		return sdk.Errorf(sdk.BadCommunicationError, "the output is not line protocol: %w", garbled)
	case len(lines) == 0:
		return sdk.Errorf(sdk.BadDeviceFailure, "%s printed no line", d.program.argv[0])
	}
	for i, w := range d.wanted {
		found, err := w.find(lines, garbled)
		if err != nil {
			r.SetProblem(i, sdk.QualityOf(err), err.Error())
			continue
		}
		r.Values[i] = found.fields[w.field]
		switch {
		case r.Values[i].Type() != w.typ:
			got := r.Values[i]
			r.Values[i] = sdk.Value{} // a suspect has the point's type too
			r.SetProblem(i, sdk.BadConfigurationError, fmt.Sprintf("the field %q has the type %s, and the point %s; if that is meant, set type = %[2]q", w.field, got.Type(), w.typ))
		case found.time.IsZero():
		case found.time.Unix() < endOf1970:
			r.SetProblem(i, sdk.BadConfigurationError, fmt.Sprintf("its timestamp, read as %s, is %s; set precision to the unit that the program uses", d.Precision, found.time.UTC().Format(time.RFC3339)))
		case found.time.Sub(now) > sdk.MaxClockLead:
			r.SetProblem(i, sdk.BadSensorFailure, fmt.Sprintf("its timestamp, %s, is more than a day in the future", found.time.UTC().Format(time.RFC3339)))
		case d.MaxAge > 0 && now.Sub(found.time) > d.MaxAge:
			r.SetProblem(i, sdk.BadSensorFailure, fmt.Sprintf("its timestamp, %s, is older than max_age", found.time.UTC().Format(time.RFC3339)))
		case r.DeviceTime.IsZero() || found.time.Before(r.DeviceTime):
			r.DeviceTime = found.time
		}
	}
	return nil
}
