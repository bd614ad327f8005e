package modbus

import (
	"cmp"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/devicelog"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// counterSettings describe a register that holds the number of a record.
type counterSettings struct {
	Register literal `help:"where it is" required:"true"`
	Type     string  `help:"how it holds the number of a record; uint16 unless given" choices:"uint16,uint32"`
	Order    string  `help:"the order in which its bytes arrive; ABCD unless given" choices:"ABCD,CDAB,BADC,DCBA"`
	First    int     `help:"the number that stands for the first record" default:"0" min:"0" max:"65535"`
}

type fileSettings struct {
	Number      int    `help:"the file's number" required:"true" min:"0" max:"65535"`
	FirstRecord int    `help:"the record number at which the log starts" default:"0" min:"0" max:"65535"`
	Counts      string `help:"what record numbers count: registers, as in the standard, or whole entries of the log" default:"registers" choices:"registers,entries"`
}

type windowSettings struct {
	By       string          `help:"what is written: the number of a record, or a time in the form that records have" required:"true" choices:"index,time"`
	Select   counterSettings `help:"the holding register to which it is written" required:"true"`
	Function int             `help:"the function that writes: 16, or 6 for a single register" default:"16" min:"6" max:"16"`
	Records  int             `help:"how many records the window shows at once" default:"1" min:"1" max:"125"`
	Advances bool            `help:"each read moves the window on to the next records" default:"false"`
	Ready    *readySettings  `help:"the register that says when the window can be read"`
	Timeout  time.Duration   `help:"how long the device may take to be ready, or stay busy" default:"30s"`
}

type readySettings struct {
	Register literal `help:"where it is" required:"true"`
	Value    uint16  `help:"what it holds when the window is ready" default:"1"`
}

const maxWord = 0xFFFF

func (c *logCheck) checkSource() {
	if c.Method == "" {
		return // the agent has reported it, and the rest depends on it
	}
	only := func(key, method string, given bool) {
		if given && c.Method != method {
			c.invalid(key, "only the method %s takes this", method)
		}
	}
	only("file", "file", c.File != nil)
	only("window", "window", c.Window != nil)
	only("allow_writes", "window", c.AllowWrites)
	switch c.Method {
	case "ring":
		span := c.span("register", c.Register, c.Records*c.RecordLength)
		c.log.Source = devicelog.Ring{Table: span.Table, Start: span.Start}
		c.say("read %d records of %d registers from %v (function %02d)", c.Records, c.RecordLength, span, span.Table)
	case "file":
		c.checkFile()
	case "window":
		c.checkWindow()
	default:
		c.invalid("method", "%q is not ring, file or window", c.Method)
	}
	c.checkOrder()
}

func (c *logCheck) checkOrder() {
	c.log.Sorted = map[string]devicelog.Sorted{
		"oldest_first": devicelog.OldestFirst,
		"newest_first": devicelog.NewestFirst,
	}[c.Sorted]
	switch {
	case c.Window != nil && c.Window.By == "time":
		if c.Head != nil {
			c.invalid("head", "a window that is chosen by time needs no head")
		}
		if c.Sorted != "" {
			c.invalid("sorted", "a window that is chosen by time is always read from the oldest record on")
		}
	case c.Head != nil:
		if c.Sorted != "" {
			c.invalid("sorted", "the head already says where the log starts; give one or the other")
		}
		counter := c.counter("head", *c.Head)
		c.log.Head = &devicelog.Head{Span: c.whole("head.register", c.Head.Register, counter.Words), Counter: counter}
		c.say("seek from the head at %v", c.log.Head.Span)
	case c.Sorted != "":
		c.say("seek, since the records are %s", c.Sorted)
	default:
		c.say("read every record, since neither head nor sorted is given")
	}
}

func (c *logCheck) counter(key string, s counterSettings) devicelog.Counter {
	name := cmp.Or(s.Type, "uint16")
	if name == "uint16" && s.First+c.Records-1 > maxWord {
		c.invalid(key+".type", "a uint16 cannot number %d records from %d", c.Records, s.First)
	}
	return devicelog.Counter{Words: codec.Types[name].Words, Order: codec.Orders[s.Order], First: s.First}
}

func (c *logCheck) checkFile() {
	if c.Register != "" {
		c.invalid("register", "a file has no register; say where the log is with file.number and file.first_record")
	}
	if c.File == nil {
		c.invalid("file", "the method file needs the file's number, as in file = { number = 1 }")
		return
	}
	file := devicelog.File{Number: c.File.Number, First: c.File.FirstRecord, ByEntry: c.File.Counts == "entries"}
	numbers := c.Records * c.RecordLength
	if file.ByEntry {
		numbers = c.Records
		if most := min(c.device.MaxRegisters, devicelog.MaxFileRegisters); c.RecordLength > most {
			c.invalid("record_length", "an entry must come in one request, which holds %d registers", most)
		}
	}
	// The standard stops at 9999, but devices go on.
	if file.First+numbers-1 > maxWord {
		c.invalid("records", "%d %s from record %d run past the last record number, 65535", numbers, c.File.Counts, file.First)
	}
	c.log.Source = file
	c.say("read %d records of %d registers from file %d, record %d on, counting %s (function 20)", c.Records, c.RecordLength, file.Number, file.First, c.File.Counts)
}

func (c *logCheck) checkWindow() {
	if !c.AllowWrites {
		c.invalid("method", "the method window writes to the device to choose records; set allow_writes = true if that is safe")
	}
	s := c.Window
	if s == nil {
		c.invalid("window", `the method window needs to know what to write, as in window = { by = "index", select = { register = "holding:900" } }`)
		return
	}
	window := &devicelog.Window{
		Span:     c.whole("register", c.Register, s.Records*c.RecordLength),
		Function: byte(s.Function),
		Timeout:  s.Timeout,
		Advances: s.Advances,
	}
	words := c.Time.stamp(func(string, string, ...any) {}).Words() // checkTime reports its mistakes
	if s.By != "time" {
		index := c.counter("window.select", s.Select)
		window.Index = &index
		words = index.Words
	} else if s.Select != (counterSettings{Register: s.Select.Register}) {
		c.invalid("window.select", "a time is written in the form that records have, and takes no type, order or first")
	}
	target := c.span("window.select.register", s.Select.Register, words)
	window.Select = target.Start
	if target.Table == register.Input {
		c.invalid("window.select.register", "only a holding register can be written")
	}
	switch {
	case s.Function != devicelog.WriteOne && s.Function != devicelog.WriteSeveral:
		c.invalid("window.function", "the functions that write registers are 6 and 16")
	case s.Function == devicelog.WriteOne && words > 1:
		c.invalid("window.function", "function 6 writes one register, and the %s takes %d", s.By, words)
	}
	c.say("WRITE the %s to %v (function %02d)", s.By, target, s.Function)
	if s.Ready != nil {
		ready := c.span("window.ready.register", s.Ready.Register, 1)
		window.Ready, window.ReadyValue = &ready, s.Ready.Value
		c.say("wait up to %v for %v to hold %d", s.Timeout, ready, s.Ready.Value)
	}
	c.log.Source = window
	c.say("read %d of %d records of %d registers from %v (function %02d)", s.Records, c.Records, c.RecordLength, window.Span, window.Span.Table)
}
