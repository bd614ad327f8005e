package convert

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"
)

// instance is one [[inputs.modbus]], with what all its fields share.
type instance struct {
	*section
	pipeline                 *pipeline
	name                     string
	override, prefix, suffix string
	when                     schedule
	timeout                  time.Duration
	globalTags, tags         map[string]string
	connection               pairs
	stringByte               string // the half of a register that holds a character, if only one does
}

// group is what the fields of a request, of a metric or of the register style share.
type group struct {
	unit        any
	measurement string
	tags        map[string]string
	maxGap      int
}

func readModbus(s *section, p *pipeline, when schedule, globalTags map[string]string) {
	in := &instance{section: s, pipeline: p, name: s.text("name"), globalTags: globalTags}
	if in.name == "" {
		s.mistake("name is missing")
	}
	s.place += fmt.Sprintf("(%s)", in.name)
	if !in.readController() {
		return
	}
	in.override = s.text("name_override")
	in.prefix = s.text("name_prefix")
	in.suffix = s.text("name_suffix")
	in.when = readSchedule(s, when)
	in.tags = s.table("tags").tags()
	in.readPatience()
	in.readWorkarounds(s.table("workarounds"))
	if !s.flag("exclude_register_type_tag") {
		s.differs("there is no type tag; a device's coils, inputs and registers share one line")
	}
	switch style := s.text("configuration_type"); style {
	case "", "register":
		in.readRegisterStyle()
	case "request":
		for _, request := range s.tables("request") {
			g := readGroup(request)
			g.maxGap = readGap(request)
			in.readFields(request, g, cmp.Or(request.text("register"), "holding"))
		}
	case "metric":
		gap := readGap(s)
		for _, metric := range s.tables("metric") {
			g := readGroup(metric)
			g.maxGap = gap
			in.readFields(metric, g, "")
		}
	default:
		s.mistake("configuration_type %q is not register, request or metric", style)
	}
	s.finish()
}

func (in *instance) readController() bool {
	controller := in.text("controller")
	mode := in.text("transmission_mode")
	host, network := strings.CutPrefix(controller, "tcp://")
	port := strings.TrimPrefix(controller, "file://")
	automatic := mode == "" || mode == "auto"
	switch {
	case strings.HasPrefix(mode, "ASCII"):
		in.lose("the whole input, since Rollcall does not speak Modbus ASCII; set the device to RTU")
		return false
	case strings.HasPrefix(controller, "${"):
		in.differs("the controller's variable must hold host:port or a serial port's path, without tcp:// or file://")
		network = mode == "TCP" || mode == "RTUoverTCP" || automatic && !in.has("baud_rate")
	case !network && (port == "" || strings.Contains(port, "://")):
		in.mistake("controller must be tcp://host:port, or a serial port")
		return false
	}
	switch {
	case network && (automatic || mode == "TCP"):
		in.connection.set("address", strings.TrimSuffix(host, "/"))
	case network && mode == "RTUoverTCP":
		in.connection.set("address", strings.TrimSuffix(host, "/"))
		in.connection.set("framing", "rtu")
	case !network && (automatic || mode == "RTU"):
		return in.readSerial(port)
	default:
		in.mistake("transmission_mode %q does not fit the controller", mode)
	}
	return true
}

// readSerial writes every setting out, because Telegraf's defaults are not Rollcall's.
func (in *instance) readSerial(port string) bool {
	if bits := in.integer("data_bits"); bits != 0 && bits != 8 {
		in.lose("the whole input, since it has %d data bits and RTU needs 8", bits)
		return false
	}
	parity, known := map[string]string{"": "even", "E": "even", "N": "none", "O": "odd"}[in.text("parity")]
	if !known {
		in.mistake("parity must be N, E or O")
	}
	if !strings.HasPrefix(port, "/") && !strings.HasPrefix(port, "${") {
		in.differs("except on Windows, the address must be the serial port's full path, such as /dev/ttyUSB0")
	}
	in.connection.set("address", port)
	in.connection.set("baud", in.integerOrVariable("baud_rate", 19200))
	in.connection.set("parity", parity)
	in.connection.set("stop_bits", in.integerOrVariable("stop_bits", 1))
	return true
}

func (in *instance) readPatience() {
	const usualTimeout, mostRetries = 3 * time.Second, 10
	if timeout := in.duration("timeout"); timeout.variable != "" {
		in.lose("a timeout in a variable; Rollcall's is for a device's whole poll, and by default at most 3s")
	} else if timeout.isSet() {
		in.differs("timeout is for a device's whole poll: 3s, or Telegraf's if that is longer, but at most the interval; raise it if a device needs many slow requests")
		in.timeout = min(timeout.Duration, cmp.Or(in.when.interval.Duration, timeout.Duration))
		if in.timeout <= usualTimeout {
			in.timeout = 0
		}
	}
	retries := in.integer("busy_retries")
	if retries > mostRetries {
		in.differs("a busy device is asked again %d times at most", mostRetries)
	}
	if retries > 0 {
		in.connection.set("retries", min(retries, mostRetries))
	}
}

func (in *instance) readWorkarounds(w *section) {
	in.connection.setDuration("connect_delay", w.duration("pause_after_connect"))
	in.connection.setDuration("request_gap", w.duration("pause_between_requests"))
	if w.flag("close_connection_after_gather") {
		in.connection.set("keep_open", false)
	}
	if most := w.integer("max_word_registers_per_request"); most > 0 {
		in.connection.set("max_registers", most)
	}
	if w.flag("one_request_per_field") {
		w.lose("one_request_per_field; adjacent points share a request until the device refuses it, so compare `rollcall read` with Telegraf's values")
	}
	if w.flag("read_coils_starting_at_zero") {
		w.lose("read_coils_starting_at_zero; add a point at coil:0, and a max_gap that reaches the other coils")
	}
	in.stringByte = w.text("string_register_location")
	switch in.stringByte {
	case "", "both", "lower", "upper":
	default:
		w.mistake("string_register_location must be lower or upper")
	}
	w.finish()
}

func readGroup(s *section) group {
	return group{unit: readUnit(s), measurement: s.text("measurement"), tags: s.table("tags").tags()}
}

// readUnit keeps Telegraf's default of 0, where Rollcall's is 1.
func readUnit(s *section) any {
	unit := s.integerOrVariable("slave_id", 0)
	if n, ok := unit.(int); ok && (n < 0 || n > 255) {
		s.mistake("slave_id must be from 0 to 255")
	}
	return unit
}

func readGap(s *section) int {
	const usualFill = 50
	switch how := s.text("optimization"); how {
	case "", "none":
	case "max_insert":
		return cmp.Or(s.integer("optimization_max_register_fill"), usualFill)
	default:
		s.lose("optimization = %q; Rollcall plans its own requests, and max_gap lets them span unwanted addresses", how)
	}
	return 0
}

// add files a point under its measurement and its series, as Telegraf does.
func (in *instance) add(g group, measurement string, p point) {
	measurement = in.prefix + cmp.Or(in.override, measurement, g.measurement, "modbus") + in.suffix
	tags := map[string]string{}
	for _, layer := range []map[string]string{in.globalTags, in.tags, {"name": in.name, "slave_id": fmt.Sprint(g.unit)}, g.tags} {
		maps.Copy(tags, layer)
	}
	target := in.pipeline.input(measurement, in.when, in.section)
	target.timeout = max(target.timeout, in.timeout)
	d := target.device(in, g.unit, tags)
	d.maxGap = max(d.maxGap, g.maxGap)
	d.points = append(d.points, p)
}
