package modbus

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// connectionSettings say how a unit is spoken to. Devices and tools share them.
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
	bauds       = []int{300, 600, 1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400, 460800, 921600}
)

func (s *connectionSettings) serialLine() link.Line {
	return link.Line{RTU: true, Baud: s.Baud, Parity: s.Parity, StopBits: s.StopBits}
}

// linkOptions checks the settings for use at a normalized address.
func (s *connectionSettings) linkOptions(address string) (link.Options, error) {
	o := link.Options{
		Line:           link.Line{RTU: s.Framing == "rtu"},
		ConnectTimeout: s.ConnectTimeout,
		ConnectDelay:   s.ConnectDelay,
		RequestGap:     s.RequestGap,
		AnyUnit:        !s.CheckUnitID,
		AnyID:          !s.CheckTransactionID,
	}
	var mistakes []error
	refuse := func(wrong bool, key, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, sdk.Invalid(key, format, args...))
		}
	}
	if link.IsSerial(address) {
		o.Line = s.serialLine()
		refuse(s.Framing == "tcp", "framing", `a serial port speaks "rtu"`)
		refuse(!slices.Contains(bauds, s.Baud), "baud", "%d is not one of %s", s.Baud, listed(bauds))
		refuse(!slices.Contains([]string{"none", "even", "odd"}, s.Parity), "parity", "%q is not none, even or odd", s.Parity)
		refuse(s.DataBits != link.DataBits, "data_bits", "RTU has 8 data bits; a device with 7 speaks Modbus ASCII, and must be set to RTU")
	}
	refuse(o.RTU && o.AnyUnit, "check_unit_id", "in RTU only the unit id tells one device's answer from another's; set unit_id to the one that the device answers with")
	refuse(o.RTU && o.AnyID, "check_transaction_id", "RTU has no transaction id")
	return o, errors.Join(mistakes...)
}

func listed(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
}
