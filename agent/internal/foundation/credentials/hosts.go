package credentials

import (
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// maxAddresses bounds the addresses that a certificate has beyond those that it needs.
const maxAddresses = 64

// dnsName matches the names that a certificate can hold.
var dnsName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*$`)

// neededHosts returns the names and addresses that the certificate must be valid for.
func neededHosts(settings config.Agent, reached net.IP) []string {
	// If either of these fails, its result is empty and is left out below.
	machine, _ := os.Hostname()
	listen, _, _ := net.SplitHostPort(settings.Listen)

	hosts := []string{"localhost", "127.0.0.1", "::1", strings.ToLower(machine), strings.ToLower(listen)}
	hosts = append(hosts, settings.Access.Hosts...)
	// Loopback has millions of addresses, and each would cost a new certificate.
	if reached != nil && !reached.IsLoopback() {
		hosts = append(hosts, reached.String())
	}
	return slices.DeleteFunc(hosts, func(host string) bool {
		if ip := net.ParseIP(host); ip != nil {
			return ip.IsUnspecified()
		}
		return !dnsName.MatchString(host)
	})
}

// alternativeNames sorts the needed hosts into names and addresses. It adds the
// machine's present and earlier addresses, so that the certificate seldom has to change.
func alternativeNames(needed []string, earlier []net.IP) (names []string, addresses []net.IP) {
	for _, host := range slices.Compact(slices.Sorted(slices.Values(needed))) {
		if ip := net.ParseIP(host); ip != nil {
			addresses = append(addresses, ip)
		} else {
			names = append(names, host)
		}
	}
	for _, ip := range slices.Concat(machineAddresses(), earlier) {
		if len(addresses) < maxAddresses && !slices.ContainsFunc(addresses, ip.Equal) {
			addresses = append(addresses, ip)
		}
	}
	return names, addresses
}

// machineAddresses returns none if the system will not list them. Each is then added when a client uses it.
func machineAddresses() []net.IP {
	all, _ := net.InterfaceAddrs()
	var addresses []net.IP
	for _, address := range all {
		network, ok := address.(*net.IPNet)
		if ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, network.IP)
		}
	}
	return addresses
}
