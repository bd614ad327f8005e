package link

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// hostName wants a letter in the last label, so that a mistyped IP address is
// not handed to a resolver, some of which read 010 as eight.
var hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*\.?$`)

var windowsPort = regexp.MustCompile(`^(?i)(?:\\\\\.\\)?(COM\d+)$`)

const (
	localhost = "localhost"
	loopback  = "127.0.0.1"
)

// IsSerial reports whether an address names a serial port.
func IsSerial(address string) bool {
	return strings.HasPrefix(address, "/") || runtime.GOOS == "windows" && windowsPort.MatchString(address)
}

// Normalize returns the one spelling, host:port or a serial port's path, under
// which devices share a link. A port that is given apart is not 0.
func Normalize(address string, apart int) (string, error) {
	text := strings.TrimSpace(address)
	if IsSerial(text) {
		if apart != 0 {
			return "", fmt.Errorf("%q is a serial port, and takes no TCP port", address)
		}
		return portName(text), nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = text
		port = strconv.Itoa(cmp.Or(apart, 502))
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	} else if host = strings.ToLower(host); !hostName.MatchString(host) || strings.Contains(text, "/") {
		return "", fmt.Errorf(`%q is not an address; write host, host:port such as "192.168.1.20:502", or a serial port such as "/dev/ttyUSB0"`, address)
	}
	// Dialing the unspecified address reaches this machine.
	switch host {
	case "0.0.0.0":
		host = loopback
	case "::", localhost + ".":
		host = localhost
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 {
		return "", fmt.Errorf("%q needs a port from 1 to 65535", address)
	}
	if apart != 0 && int(n) != apart {
		return "", fmt.Errorf("%q has its own port, and port is %d; keep one of them", address, apart)
	}
	return net.JoinHostPort(host, strconv.FormatUint(n, 10)), nil
}

// portName returns the one spelling of a serial port. Windows ignores the case
// of a port's name, and the serial library adds the prefix that COM10 and above need.
func portName(address string) string {
	if m := windowsPort.FindStringSubmatch(address); m != nil {
		return strings.ToUpper(m[1])
	}
	return filepath.Clean(address)
}

// Name returns what the agent calls the link to a normalized address. It looks
// nothing up, so that it is the same on every machine and at every start.
func Name(address string) string {
	if port, found := strings.CutPrefix(address, localhost+":"); found {
		return net.JoinHostPort(loopback, port)
	}
	return address
}
