package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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

// readModbus adds the devices of one [[inputs.modbus]] to the pipeline.
func readModbus(s *section, p *pipeline, inherited schedule, globalTags map[string]string) {
	in := &instance{section: s, pipeline: p, name: s.text("name"), globalTags: globalTags}
	if in.name == "" {
		s.reportMistake("name is missing")
	}
	s.place += fmt.Sprintf("(%s)", in.name)
	if ok := in.readController(); !ok {
		return
	}

	in.override = s.text("name_override")
	in.prefix = s.text("name_prefix")
	in.suffix = s.text("name_suffix")
	in.when = readSchedule(s, inherited)
	in.tags = readTags(s.table("tags"))
	in.readTimeout()
	in.readRetries()
	in.readWorkarounds(s.table("workarounds"))
	if !s.flag("exclude_register_type_tag") {
		s.reportDifference("there is no type tag; a device's coils, inputs and registers share one line")
	}

	switch style := s.text("configuration_type"); style {
	case "", "register":
		in.readRegisterStyle()
	case "request":
		in.readRequestStyle()
	case "metric":
		in.readMetricStyle()
	default:
		s.reportMistake("configuration_type %q is not register, request or metric", style)
	}
	s.reportUnread()
}

func (in *instance) readRequestStyle() {
	for _, request := range in.tables("request") {
		g := readGroup(request)
		g.maxGap = readMaxGap(request)
		table := cmp.Or(request.text("register"), "holding")
		in.readFields(request, g, table)
	}
}

func (in *instance) readMetricStyle() {
	maxGap := readMaxGap(in.section)
	for _, metric := range in.tables("metric") {
		g := readGroup(metric)
		g.maxGap = maxGap
		in.readFields(metric, g, "")
	}
}

// readController reads how the device is reached, and reports whether the input can be carried over.
func (in *instance) readController() bool {
	controller := in.text("controller")
	mode := in.text("transmission_mode")
	host, network := strings.CutPrefix(controller, "tcp://")
	port := strings.TrimPrefix(controller, "file://")
	automatic := mode == "" || mode == "auto"
	switch {
	case strings.HasPrefix(mode, "ASCII"):
		in.reportDropped("the whole input, since Rollcall does not speak Modbus ASCII; set the device to RTU")
		return false
	case strings.HasPrefix(controller, "${"):
		in.reportDifference("the controller's variable must hold host:port or a serial port's path, without tcp:// or file://")
		network = mode == "TCP" || mode == "RTUoverTCP" || (automatic && !in.has("baud_rate"))
	case !network && (port == "" || strings.Contains(port, "://")):
		in.reportMistake("controller must be tcp://host:port, or a serial port")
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
		in.reportMistake("transmission_mode %q does not fit the controller", mode)
	}
	return true
}

// parities maps Telegraf's values to Rollcall's.
var parities = map[string]string{"": "even", "E": "even", "N": "none", "O": "odd"}

// readSerial writes every setting out, because Telegraf's defaults are not Rollcall's.
func (in *instance) readSerial(port string) bool {
	if bits := in.integer("data_bits"); bits != 0 && bits != 8 {
		in.reportDropped("the whole input, since it has %d data bits and RTU needs 8", bits)
		return false
	}
	parity, ok := parities[in.text("parity")]
	if !ok {
		in.reportMistake("parity must be N, E or O")
	}
	if !strings.HasPrefix(port, "/") && !strings.HasPrefix(port, "${") {
		in.reportDifference("except on Windows, the address must be the serial port's full path, such as /dev/ttyUSB0")
	}
	in.connection.set("address", port)
	in.connection.set("baud", in.integerOrVariable("baud_rate", 19200))
	in.connection.set("parity", parity)
	in.connection.set("stop_bits", in.integerOrVariable("stop_bits", 1))
	return true
}

func (in *instance) readTimeout() {
	const defaultTimeout = 3 * time.Second // Rollcall's
	configured := in.duration("timeout")
	if !configured.isSet() {
		return
	}
	if configured.variable != "" {
		in.reportDropped("a timeout in a variable; Rollcall's is for a device's whole poll, and by default at most 3s")
		return
	}

	in.reportDifference("timeout is for a device's whole poll: 3s, or Telegraf's if that is longer, but at most the interval; raise it if a device needs many slow requests")
	timeout := configured.Duration
	if interval := in.when.interval.Duration; interval != 0 {
		timeout = min(timeout, interval)
	}
	if timeout > defaultTimeout {
		in.timeout = timeout
	}
}

func (in *instance) readRetries() {
	const maxRetries = 10
	retries := in.integer("busy_retries")
	if retries > maxRetries {
		in.reportDifference("a busy device is asked again %d times at most", maxRetries)
	}
	if retries > 0 {
		in.connection.set("retries", min(retries, maxRetries))
	}
}

func (in *instance) readWorkarounds(w *section) {
	in.connection.setDuration("connect_delay", w.duration("pause_after_connect"))
	in.connection.setDuration("request_gap", w.duration("pause_between_requests"))
	if w.flag("close_connection_after_gather") {
		in.connection.set("keep_open", false)
	}
	if maxRegisters := w.integer("max_word_registers_per_request"); maxRegisters > 0 {
		in.connection.set("max_registers", maxRegisters)
	}
	if w.flag("one_request_per_field") {
		w.reportDropped("one_request_per_field; adjacent points share a request until the device refuses it, so compare `rollcall read` with Telegraf's values")
	}
	if w.flag("read_coils_starting_at_zero") {
		w.reportDropped("read_coils_starting_at_zero; add a point at coil:0, and a max_gap that reaches the other coils")
	}
	in.stringByte = w.text("string_register_location")
	if !slices.Contains([]string{"", "both", "lower", "upper"}, in.stringByte) {
		w.reportMistake("string_register_location must be lower or upper")
	}
	w.reportUnread()
}

func readGroup(s *section) group {
	return group{unit: readUnit(s), measurement: s.text("measurement"), tags: readTags(s.table("tags"))}
}

// readUnit keeps Telegraf's default of 0, where Rollcall's is 1.
func readUnit(s *section) any {
	unit := s.integerOrVariable("slave_id", 0)
	if n, ok := unit.(int); ok && (n < 0 || n > 255) {
		s.reportMistake("slave_id must be from 0 to 255")
	}
	return unit
}

// readMaxGap returns how many unwanted registers a request may span.
func readMaxGap(s *section) int {
	const defaultFill = 50 // Telegraf's
	switch optimization := s.text("optimization"); optimization {
	case "", "none":
		return 0
	case "max_insert":
		return cmp.Or(s.integer("optimization_max_register_fill"), defaultFill)
	default:
		s.reportDropped("optimization = %q; Rollcall plans its own requests, and max_gap lets them span unwanted addresses", optimization)
		return 0
	}
}

// addPoint files a point under its measurement and its series, as Telegraf does.
func (in *instance) addPoint(g group, measurement string, p point) {
	measurement = in.prefix + cmp.Or(in.override, measurement, g.measurement, "modbus") + in.suffix
	target := in.pipeline.findOrAddInput(measurement, in.when, in.section)
	target.timeout = max(target.timeout, in.timeout)

	// Each of these overrides the ones before it.
	tags := map[string]string{}
	maps.Copy(tags, in.globalTags)
	maps.Copy(tags, in.tags)
	tags["name"] = in.name
	tags["slave_id"] = fmt.Sprint(g.unit)
	maps.Copy(tags, g.tags)

	d := target.findOrAddDevice(in, g.unit, tags)
	d.maxGap = max(d.maxGap, g.maxGap)
	d.points = append(d.points, p)
}
