package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/tlsconfig"
)

// Fleet is the [fleet] table.
type Fleet struct {
	Endpoints []string `required:"true" example:"[\"10.0.0.5:2379\"]" help:"etcd's addresses, each host:port, with https:// before it for TLS"`
	Member    string   `example:"\"gateway-a\"" help:"names this agent among the others; by default the host name"`
	Advertise string   `example:"\"10.0.0.11:8470\"" help:"host:port at which the other members reach this one's API; by default that of listen in [agent]"`
	Prefix    string   `default:"/rollcall/" help:"what the fleet's keys in etcd begin with; two fleets of one site each need their own"`
	Username  string   `example:"\"rollcall\"" help:"etcd's user"`
	Password  string   `secret:"true" example:"\"${ETCD_PASSWORD}\"" help:"the user's password"`
	TLS       EtcdTLS  `toml:"tls" help:"how etcd is trusted, and how to prove who is calling"`

	// site is that of [agent]. It is part of what makes the agent this member, so a reload cannot change it either.
	site string
}

// EtcdTLS is the files that etcdctl takes as --cacert, --cert and --key.
type EtcdTLS struct {
	CA   string `toml:"ca" type:"path" example:"\"ca.pem\"" help:"a PEM file of the authorities to trust, in place of the system's"`
	Cert string `type:"path" example:"\"client.pem\"" help:"a PEM file with the client's certificate"`
	Key  string `type:"path" example:"\"client.key\"" help:"a PEM file with that certificate's key"`
}

var fleetKeys = settings.Describe[Fleet]()

// Load reads the files anew, so that a renewed certificate needs no restart. With none it returns nil.
func (t EtcdTLS) Load() (*tls.Config, error) {
	if !t.isSet() {
		return nil, nil
	}
	if (t.Cert == "") != (t.Key == "") {
		return nil, errors.New("cert and key go together")
	}

	config := &tls.Config{}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("reading cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.CA != "" {
		authorities, err := tlsconfig.LoadAuthorities(t.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = authorities
	}
	return config, nil
}

func (t EtcdTLS) isSet() bool { return t != EtcdTLS{} }

// LoadMember reads only what it takes to reach a fleet: [agent] with its token, and [fleet].
func LoadMember(path string) (Agent, *Fleet, Mistakes) {
	doc := openDocument(path)
	agent := readAgent(doc.singleTable("agent"), withAccess)
	fleet, _ := readFleet(doc, agent.Site)
	return agent, fleet, doc.finalMistakes()
}

// loadFleet reads [fleet], and lets the other members in at the address that it advertises.
func (l *loader) loadFleet() {
	l.config.Fleet, l.config.fleetTable = readFleet(l.doc, l.config.Agent.Site)
	if l.config.Fleet == nil {
		return
	}
	if host, ok := l.config.Fleet.advertisedHost(); ok {
		access := &l.config.Agent.Access
		access.Hosts = append(access.Hosts, strings.ToLower(host))
		access.enableTLSIfRemote(host)
	}
}

// readFleet returns the table and where it stands, or nils if the pipeline has none.
func readFleet(doc *document, site string) (*Fleet, *Settings) {
	if !doc.hasFleet() {
		return nil, nil
	}
	c := doc.singleTable("fleet")
	f := &Fleet{site: site}
	c.read(fleetKeys, f)
	f.Prefix = strings.TrimSuffix(f.Prefix, "/") + "/"
	if f.Member == "" {
		f.Member, _ = os.Hostname() // Without one the name stays empty, which is refused.
	}
	f.check(c)
	return f, c.Settings
}

func (f *Fleet) check(c checker) {
	if len(f.Endpoints) == 0 {
		c.refuseKey("endpoints", "must name at least one of etcd's addresses")
	}
	for _, endpoint := range f.Endpoints {
		if err := f.checkEndpoint(endpoint); err != nil {
			c.refuseKey("endpoints", "%v", err)
		}
	}
	if _, err := f.TLS.Load(); err != nil {
		c.refuseKey("tls", "%v", err)
	}
	if f.Username == "" && f.Password != "" {
		c.refuseKey("password", "it needs a username")
	}
	if f.Username != "" && f.Password == "" {
		c.refuseKey("password", "a username needs a password")
	}
	if err := naming.Check(f.Member); err != nil {
		c.refuseKey("member", "%v", err)
	}
	if _, ok := f.advertisedHost(); !ok && f.Advertise != "" {
		c.refuseKey("advertise", `%q is not a host and a port, such as "10.0.0.11:8470"`, f.Advertise)
	}
}

func (f *Fleet) checkEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil // An item that was refused is empty.
	}
	address := strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://")
	if !isHostPort(address) || strings.ContainsAny(address, "@/") {
		return errors.New(`each must be a host and a port, such as "10.0.0.5:2379" or "https://etcd-1:2379"`)
	}

	usesTLS := f.usesTLS(endpoint)
	if !usesTLS && f.TLS.isSet() {
		return fmt.Errorf("%q would not use tls; write https://", endpoint)
	}
	if usesTLS != f.usesTLS(f.Endpoints[0]) { // etcd's client goes by the first.
		return errors.New("either all begin with https://, or none")
	}

	sendsPassword := f.Username != "" && f.Password != ""
	allowsPlainText := strings.HasPrefix(endpoint, "http://") || isLoopbackAddress(address)
	if sendsPassword && !usesTLS && !allowsPlainText {
		return fmt.Errorf("the password would reach %q unencrypted; write https:// before it, or http:// to allow that", endpoint)
	}
	return nil
}

func (f *Fleet) usesTLS(endpoint string) bool {
	if strings.HasPrefix(endpoint, "https://") {
		return true
	}
	return f.TLS.isSet() && !strings.HasPrefix(endpoint, "http://")
}

// advertisedHost reports false if Advertise is empty or not valid.
func (f *Fleet) advertisedHost() (string, bool) {
	host, _, err := net.SplitHostPort(f.Advertise)
	return host, err == nil && host != "" && isHostPort(f.Advertise)
}

func isLoopbackAddress(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && IsLoopback(host)
}

// serialPort matches the names that a link on a machine's own port has.
var serialPort = regexp.MustCompile(`^/dev/|^(?i)(\\\\\.\\)?COM\d+$`)

// Warnings lists the settings that work for an agent alone, but probably not for a member that listens at this address
// and has these links. A port that is pinned has its member's name before its own, and so gets no warning.
func (f *Fleet) Warnings(listen string, links []string) []string {
	var warnings []string
	if slices.ContainsFunc(f.Endpoints, isRemoteAddress) && f.Advertise == "" && !isRemoteAddress(listen) {
		warnings = append(warnings, "members on other machines cannot reach this one, so their status, gaps and reports will lack its records; set `listen` and `token` in [agent]")
	}
	for _, link := range links {
		if serialPort.MatchString(link) {
			warnings = append(warnings, fmt.Sprintf("link %s: any member of the fleet may be given it, and would poll its own port of that name; "+
				"set member = \"NAME\" on its input or devices, to name the machine that has them", link))
		}
	}
	return warnings
}

// isRemoteAddress reports whether host:port, with or without a scheme, can involve another machine.
func isRemoteAddress(address string) bool {
	withoutScheme := address[strings.LastIndex(address, "/")+1:]
	host, _, err := net.SplitHostPort(withoutScheme)
	return err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback()
}
