// Package tlsconfig gives a plugin the same table of TLS settings that Rollcall's own plugins have.
//
// Add a field of the type [Settings] under the key "tls", which is the key that its errors name:
//
//	TLS tlsconfig.Settings `toml:"tls" help:"how the server is trusted"`
//
// Call [Settings.Validate] when the plugin's settings are checked, and [Settings.Load] to connect.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Settings say how a client trusts a server, and how it proves who is calling.
// The zero value trusts the system's authorities and shows no certificate.
type Settings struct {
	CA         string `toml:"ca" type:"path" help:"a PEM file of the authorities to trust, in place of the system's" example:"\"ca.pem\""`
	Cert       string `type:"path" help:"a PEM file with the client's certificate" example:"\"client.pem\""`
	Key        string `type:"path" help:"a PEM file with that certificate's key" example:"\"client.key\""`
	ServerName string `help:"the name in the server's certificate, if it is not the host in url" example:"\"server.example.com\""`
	SkipVerify bool   `help:"accept any certificate, which lets anyone on the network pose as the server" default:"false"`
}

// Validate checks that a certificate and its key are given together. It reads no file.
func (s Settings) Validate() error {
	if s.Cert != "" && s.Key == "" {
		return sdk.Invalid("tls.cert", "it needs tls.key")
	}
	if s.Key != "" && s.Cert == "" {
		return sdk.Invalid("tls.key", "it needs tls.cert")
	}
	return nil
}

// Load reads the files and returns a client's configuration.
func (s Settings) Load() (*tls.Config, error) {
	config := &tls.Config{ServerName: s.ServerName, InsecureSkipVerify: s.SkipVerify}
	if s.CA != "" {
		authorities, err := LoadAuthorities(s.CA)
		if err != nil {
			return nil, fmt.Errorf("reading tls.ca: %w", err)
		}
		config.RootCAs = authorities
	}
	if s.Cert != "" {
		cert, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("reading tls.cert and tls.key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// LoadAuthorities reads a PEM file of certificate authorities. A file that holds none is an error.
func LoadAuthorities(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
