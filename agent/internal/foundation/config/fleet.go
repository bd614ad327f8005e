package config

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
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
	if t == (EtcdTLS{}) {
		return nil, nil
	}
	var c tls.Config
	if t.Cert != "" || t.Key != "" {
		if t.Cert == "" || t.Key == "" {
			return nil, errors.New("cert and key go together")
		}
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("reading cert and key: %w", err)
		}
		c.Certificates = append(c.Certificates, pair)
	}
	if t.CA == "" {
		return &c, nil
	}
	authorities, err := tlsconfig.LoadAuthorities(t.CA)
	if err != nil {
		return nil, err
	}
	c.RootCAs = authorities
	return &c, nil
}

// LoadMember reads only what it takes to reach a fleet: [agent] with its token, and [fleet].
func LoadMember(path string) (Agent, *Fleet, Mistakes) {
	l := open(path)
	return l.agent(), l.fleet(), l.mistakes.Sorted()
}

func (l *loader) inFleet() bool {
	return slices.ContainsFunc(l.roots, func(root *node) bool { return root.fields["fleet"] != nil })
}

func (l *loader) fleet() *Fleet {
	if !l.inFleet() {
		return nil
	}
	c := l.checker(l.singleTable("fleet"), "", "[fleet]")
	f := &Fleet{}
	l.config.fleet = c.Settings
	values := c.split(fleetKeys, &wire.Description{})
	c.require(c.node, fleetKeys, "")
	c.decode(values, f)
	if len(f.Endpoints) == 0 {
		c.refuseKey("endpoints", "must name at least one of etcd's addresses")
	}
	secure := func(endpoint string) bool {
		return strings.HasPrefix(endpoint, "https://") || f.TLS != EtcdTLS{} && !strings.HasPrefix(endpoint, "http://")
	}
	logsIn := f.Username != "" && f.Password != ""
	for _, endpoint := range f.Endpoints {
		switch address := strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://"); {
		case endpoint == "": // a refused item
		case !isHostPort(address) || strings.ContainsAny(address, "@/"):
			c.refuseKey("endpoints", `each must be a host and a port, such as "10.0.0.5:2379" or "https://etcd-1:2379"`)
		case !secure(endpoint) && f.TLS != EtcdTLS{}:
			c.refuseKey("endpoints", "%q would not use tls; write https://", endpoint)
		case secure(endpoint) != secure(f.Endpoints[0]): // the client goes by the first
			c.refuseKey("endpoints", "either all begin with https://, or none")
		case logsIn && !secure(endpoint) && !strings.HasPrefix(endpoint, "http://") && !isLoopbackAddress(address):
			c.refuseKey("endpoints", "the password would reach %q unencrypted; write https:// before it, or http:// to allow that", endpoint)
		}
	}
	if _, err := f.TLS.Load(); err != nil {
		c.refuseKey("tls", "%v", err)
	}
	if f.Username == "" && f.Password != "" {
		c.refuseKey("password", "it needs a username")
	} else if f.Username != "" && f.Password == "" {
		c.refuseKey("password", "a username needs a password")
	}
	host, _ := os.Hostname() // without one, the name is empty, which is refused
	f.Member = cmp.Or(f.Member, host)
	if nameProblem(f.Member) != "" {
		c.refuseKey("member", "%s", nameProblem(f.Member))
	}
	if advertised, _, err := net.SplitHostPort(f.Advertise); f.Advertise != "" && (advertised == "" || !isHostPort(f.Advertise)) {
		c.refuseKey("advertise", `%q is not a host and a port, such as "10.0.0.11:8470"`, f.Advertise)
	} else if access := &l.config.Agent.Access; err == nil {
		access.Hosts = append(access.Hosts, strings.ToLower(advertised))
		access.reachableAt(advertised)
	}
	f.Prefix = strings.TrimSuffix(f.Prefix, "/") + "/"
	return f
}

func isLoopbackAddress(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && IsLoopback(host)
}

// serialPort matches the names that a link on a machine's own port has.
var serialPort = regexp.MustCompile(`^/dev/|^(?i)(\\\\\.\\)?COM\d+$`)

// Warnings returns what works for an agent alone, and probably not for a member that listens at this address and has these links.
func (f *Fleet) Warnings(listen string, links []string) (doubts []string) {
	elsewhere := func(address string) bool {
		host, _, err := net.SplitHostPort(address[strings.LastIndex(address, "/")+1:])
		return err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback()
	}
	if slices.ContainsFunc(f.Endpoints, elsewhere) && f.Advertise == "" && !elsewhere(listen) {
		doubts = append(doubts, "members on other machines cannot reach this one, so their status, gaps and reports will lack its records; set `listen` and `token` in [agent]")
	}
	for _, link := range links {
		if serialPort.MatchString(link) {
			doubts = append(doubts, fmt.Sprintf("link %s: any member of the fleet may be given it, so that port must lead to the same devices on all of them", link))
		}
	}
	return doubts
}

func (c *Config) fleetUnchanged(running *Config) Mistakes {
	if reflect.DeepEqual(c.Fleet, running.Fleet) && (c.Fleet == nil || c.Agent.Site == running.Agent.Site) {
		return nil
	}
	return cmp.Or(c.fleet, c.agent).MistakesAt("", "a change to [fleet], or to the site of a fleet's member, takes a restart")
}

// Portable is [Settings.Fingerprint] without the pipeline's folder, and so the same on another machine.
func (c *Config) PortableFingerprint(s *Settings) string {
	folder, _ := json.Marshal(c.folder.absolute + string(filepath.Separator)) // a string
	return strings.ReplaceAll(s.Fingerprint(), strings.TrimSuffix(string(folder), `"`), `"`)
}
