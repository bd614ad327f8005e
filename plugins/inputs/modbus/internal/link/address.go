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

// hostName requires a letter in the last label, so that a mistyped IP address is not passed to a resolver.
// Some resolvers read 010 as octal.
var hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*\.?$`)

var windowsPort = regexp.MustCompile(`^(?i)(?:\\\\\.\\)?(COM\d+)$`)

const (
	defaultPort = 502

	localhost = "localhost"
	loopback  = "127.0.0.1"
)

// IsSerial reports whether an address names a serial port.
func IsSerial(address string) bool {
	return strings.HasPrefix(address, "/") || runtime.GOOS == "windows" && windowsPort.MatchString(address)
}

// Normalize returns the one spelling, host:port or a serial port's path, under
// which devices share a link. portSetting is a port that is given apart from the
// address, or 0.
func Normalize(address string, portSetting int) (string, error) {
	text := strings.TrimSpace(address)
	if IsSerial(text) {
		if portSetting != 0 {
			return "", fmt.Errorf("%q is a serial port, and takes no TCP port", address)
		}
		return portName(text), nil
	}

	host, portText := splitHostPort(text, cmp.Or(portSetting, defaultPort))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	} else {
		host = strings.ToLower(host)
		if !hostName.MatchString(host) || strings.Contains(text, "/") {
			return "", fmt.Errorf(`%q is not an address; write host, host:port such as "192.168.1.20:502", or a serial port such as "/dev/ttyUSB0"`,
				address)
		}
	}

	// Dialing the unspecified address reaches this machine.
	switch host {
	case "0.0.0.0":
		host = loopback
	case "::", localhost + ".":
		host = localhost
	}

	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%q needs a port from 1 to 65535", address)
	}
	if portSetting != 0 && int(port) != portSetting {
		return "", fmt.Errorf("%q has its own port, and port is %d; keep one of them", address, portSetting)
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// splitHostPort is [net.SplitHostPort] for an address whose port is optional.
func splitHostPort(address string, fallbackPort int) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		return host, port
	}
	if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		address = address[1 : len(address)-1]
	}
	return address, strconv.Itoa(fallbackPort)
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
