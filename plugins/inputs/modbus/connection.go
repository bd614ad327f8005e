package modbus

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// connectionSettings say how to communicate with a unit. Devices and tools share them.
type connectionSettings struct {
	Framing            string        `help:"rtu for a gateway that passes serial frames on as they are; by default tcp, and rtu on a serial port" choices:"tcp,rtu"`
	Baud               int           `help:"a serial port's speed" default:"9600" aliases:"baud rate,baudrate,波特率"`
	Parity             string        `help:"a serial port's parity" default:"none" choices:"none,even,odd" aliases:"校验位"`
	DataBits           int           `help:"a serial port's data bits; RTU has 8" default:"8" aliases:"数据位"`
	StopBits           int           `help:"a serial port's stop bits" default:"1" min:"1" max:"2" aliases:"停止位"`
	ConnectTimeout     time.Duration `help:"how long connecting may take, within the timeout" default:"3s"`
	ConnectDelay       time.Duration `help:"the wait between connecting and the first request" default:"0s"`
	RequestGap         time.Duration `help:"the quiet time on the link before and after each request" default:"0s"`
	CheckUnitID        bool          `toml:"check_unit_id" help:"refuse an answer that names another unit" default:"true"`
	CheckTransactionID bool          `toml:"check_transaction_id" help:"refuse an answer that does not repeat the request's id" default:"true"`
}

var (
	defaultLine = link.Line{RTU: true, Baud: 9600, Parity: "none", StopBits: 1}
	baudRates   = []int{300, 600, 1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400, 460800, 921600}
)

func (s *connectionSettings) serialLine() link.Line {
	return link.Line{RTU: true, Baud: s.Baud, Parity: s.Parity, StopBits: s.StopBits}
}

// linkOptions checks the settings for use at a normalized address.
func (s *connectionSettings) linkOptions(address string) (link.Options, error) {
	options := link.Options{
		Line:           link.Line{RTU: s.Framing == "rtu"},
		ConnectTimeout: s.ConnectTimeout,
		ConnectDelay:   s.ConnectDelay,
		RequestGap:     s.RequestGap,
		AnyUnit:        !s.CheckUnitID,
		AnyID:          !s.CheckTransactionID,
	}
	var mistakes []error
	if link.IsSerial(address) {
		options.Line = s.serialLine()
		mistakes = s.checkSerial()
	}
	if options.RTU && options.AnyUnit {
		mistakes = append(mistakes, sdk.Invalid("check_unit_id",
			"in RTU only the unit id tells one device's answer from another's; set unit_id to the one that the device answers with"))
	}
	if options.RTU && options.AnyID {
		mistakes = append(mistakes, sdk.Invalid("check_transaction_id", "RTU has no transaction id"))
	}
	return options, errors.Join(mistakes...)
}

// checkSerial returns the mistakes in the settings for a serial port.
func (s *connectionSettings) checkSerial() []error {
	var mistakes []error
	if s.Framing == "tcp" {
		mistakes = append(mistakes, sdk.Invalid("framing", `a serial port speaks "rtu"`))
	}
	if !slices.Contains(baudRates, s.Baud) {
		mistakes = append(mistakes, sdk.Invalid("baud", "%d is not one of %s", s.Baud, joinInts(baudRates)))
	}
	if !slices.Contains([]string{"none", "even", "odd"}, s.Parity) {
		mistakes = append(mistakes, sdk.Invalid("parity", "%q is not none, even or odd", s.Parity))
	}
	if s.DataBits != link.DataBits {
		mistakes = append(mistakes, sdk.Invalid("data_bits",
			"RTU has 8 data bits; a device with 7 speaks Modbus ASCII, and must be set to RTU"))
	}
	return mistakes
}

func joinInts(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, ", ")
}
