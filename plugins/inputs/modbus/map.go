package modbus

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/pointfile"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// mapSettings say which points a device has, and how they are read.
type mapSettings struct {
	Points        []pointSettings `help:"the values to read; they add to those of profile or points_file, and replace any of the same name" example:"[{ name = \"temperature\", register = \"holding:0\", type = \"int16\", scale = 0.1, unit = \"°C\" }]"`
	Profile       string          `type:"path" help:"a file of points, or one that is built in: eastron-sdm630, generic-poe-th, schneider-iem3000, xy-md02; none drops the input's" example:"\"eastron-sdm630\""`
	PointsFile    string          `type:"path" help:"a register list, as CSV or .xlsx; none drops the input's" example:"\"registers.csv\""`
	Addressing    string          `help:"modicon takes 40001 for holding:0; wire and one_based say that a list's plain numbers count from 0 or from 1" choices:"wire,modicon,one_based" example:"\"modicon\""`
	RegisterTable string          `help:"the table of the addresses in a register list that name none" choices:"holding,input,coil,discrete" example:"\"holding\""`
	Encoding      string          `help:"the encoding of a register list, unless it is UTF-8 or has a byte-order mark" example:"\"gbk\""`
	MaxRegisters  int             `help:"the most registers in one request" default:"125" min:"1" max:"125"`
	MaxGap        int             `help:"the most unwanted addresses that a request reads to join two points" default:"0" min:"0" max:"2000"`
}

func (d *device) describeMap() *layout {
	named := func(path string) bool { return path != "" && !strings.EqualFold(filepath.Base(path), "none") }
	source := mapSource{options: pointfile.Options{
		Encoding:  d.Encoding,
		Numbering: register.Numbering(d.Addressing),
		Table:     d.RegisterTable,
	}}
	switch {
	// One is mostly the input's and the other the device's, and another model's
	// registers would give values that look right.
	case named(d.Profile) && named(d.PointsFile):
		return &layout{mistakes: sdk.Invalid("profile", `a device has one map, but this one has a profile and a points_file; set one of them to "none", or use profile for both, since it takes a register list too`)}
	case named(d.Profile):
		source.key = "profile"
		source.path = d.Profile
	case named(d.PointsFile):
		source.key = "points_file"
		source.path = d.PointsFile
	}
	l := d.fleet.maps.layout(source, d.Points, d.UnitID, rules{
		modicon: d.Addressing == "modicon",
		limits:  plan.Limits{Registers: d.MaxRegisters, Gap: d.MaxGap},
	})
	d.zeroChecks = zeroChecks(source.builtIn(), l, d.Points)
	return l
}

// layoutCache lets devices with the same points share one layout, and reads a
// file once for all of them.
type layoutCache struct {
	mu      sync.Mutex
	files   map[mapSource]*mapFile
	layouts map[layoutKey]*layout
	uses    map[*layout]*layoutUse
	// The devices of one input come in a row and mostly hold the very same
	// slice, which is then spelled out once.
	lastPoints  []pointSettings
	lastSpelled string
}

// layoutUse counts the devices that have a layout.
type layoutUse struct {
	key     layoutKey
	devices int
	picks   map[string]pickedPlan // by the points that are picked
}

type layoutKey struct {
	file      *mapFile
	points    string
	rules     rules
	otherUnit bool
}

func (f *layoutCache) layout(source mapSource, points []pointSettings, unit int, r rules) *layout {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.layouts == nil {
		f.files = map[mapSource]*mapFile{}
		f.layouts = map[layoutKey]*layout{}
		f.uses = map[*layout]*layoutUse{}
	}
	if len(points) == 0 || len(points) != len(f.lastPoints) || &points[0] != &f.lastPoints[0] {
		f.lastPoints, f.lastSpelled = points, spell(points)
	}
	key := layoutKey{file: f.file(source), points: f.lastSpelled, rules: r}
	key.otherUnit = key.file != nil && key.file.unit != "" && key.file.unit != strconv.Itoa(unit)
	if f.layouts[key] == nil {
		l := compile(key.file, points, r)
		if key.otherUnit {
			l.warnings = append(l.warnings, fmt.Sprintf("%s is a list for unit %s, but another is read; set unit_id = %[2]s if that unit is meant, or else put # before the column's header", filepath.Base(source.path), key.file.unit))
		}
		f.layouts[key] = l
		f.uses[l] = &layoutUse{key: key}
	}
	l := f.layouts[key]
	f.uses[l].devices++
	return l
}

// release forgets a layout once its last device has gone, and a file with its last layout.
func (f *layoutCache) release(l *layout) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use := f.uses[l]
	if use == nil {
		return
	}
	use.devices--
	if use.devices > 0 {
		return
	}
	delete(f.uses, l)
	delete(f.layouts, use.key)
	file := use.key.file
	if file == nil || f.files[file.mapSource] != file {
		return
	}
	for key := range f.layouts {
		if key.file == file {
			return
		}
	}
	delete(f.files, file.mapSource)
}

// file needs the lock. It returns nil if the source names nothing.
func (f *layoutCache) file(source mapSource) *mapFile {
	if source.path == "" {
		return nil
	}
	stamp := source.currentStamp()
	if old := f.files[source]; old == nil || old.stamp != stamp {
		f.files[source] = source.load(stamp)
	}
	return f.files[source]
}

// spell returns a text that only equal lists of points have in common.
func spell(points []pointSettings) string {
	text, _ := json.Marshal(points) // settings come from JSON, so they fit it
	return string(text)
}
