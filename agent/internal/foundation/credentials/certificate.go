package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	day = 24 * time.Hour
	// certificateLifetime is within the 825 days that Apple's systems allow a server's certificate.
	certificateLifetime = 730 * day
	renewBefore         = 30 * day
)

// AuthorityFile returns the path of the certificate that signs the generated ones.
// A client that trusts it goes on working through renewals and changes of address.
func (k *Keeper) AuthorityFile() string { return k.path(authorityFile) }

// Certificate returns the pipeline's certificate or else a generated one, which it
// renews when that is near its end or lacks a name. reached is the local address of
// a client's connection, if there is one.
func (k *Keeper) Certificate(settings config.Agent, reached net.IP) (*tls.Certificate, error) {
	if settings.Access.Certificate != nil {
		return settings.Access.Certificate, nil
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.authority == nil {
		if err := k.loadAuthority(); err != nil {
			return nil, fmt.Errorf("making the console's certificate authority: %w", err)
		}
	}

	needed := neededHosts(settings, reached)
	if k.server == nil || !isUsable(k.server.Leaf, needed, k.now()) {
		if err := k.renew(needed); err != nil {
			return nil, fmt.Errorf("making the console's certificate: %w", err)
		}
	}
	return k.server, nil
}

// isUsable reports whether a certificate is valid for all of the hosts, and not yet due for renewal.
func isUsable(c *x509.Certificate, hosts []string, now time.Time) bool {
	if now.Before(c.NotBefore) || now.After(c.NotAfter.Add(-renewBefore)) {
		return false
	}
	return !slices.ContainsFunc(hosts, func(host string) bool { return c.VerifyHostname(host) != nil })
}

// loadAuthority reads the authority that an earlier run saved, and makes a new one if its files are missing or damaged.
func (k *Keeper) loadAuthority() error {
	authority, err := tls.LoadX509KeyPair(k.path(authorityFile), k.path(authorityKeyFile))
	if err != nil {
		return k.newAuthority()
	}
	k.authority = &authority
	server, err := tls.LoadX509KeyPair(k.path(serverFile), k.path(serverFile))
	if err == nil && server.Leaf.CheckSignatureFrom(authority.Leaf) == nil {
		k.server = &server
	}
	return nil
}

func (k *Keeper) newAuthority() error {
	// The dates are fixed because a gateway can start with its clock years off. The
	// name is unique so that one client can trust the authorities of several agents.
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Rollcall authority " + rand.Text()},
		NotBefore:             time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}

	certPEM, keyPEM, err := issue(template, nil)
	if err != nil {
		return err
	}
	authority, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	k.authority = &authority
	k.save(authorityKeyFile, keyPEM)
	k.save(authorityFile, certPEM)
	k.log.Info("made a certificate authority for the console; programs must trust it", "file", k.AuthorityFile())
	return nil
}

func (k *Keeper) renew(needed []string) error {
	now := k.now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Rollcall agent"},
		NotBefore:             now.Add(-day), // a client's clock can be behind
		NotAfter:              now.Add(certificateLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	var earlier []net.IP
	if k.server != nil {
		earlier = k.server.Leaf.IPAddresses
	}
	template.DNSNames, template.IPAddresses = alternativeNames(needed, earlier)

	certPEM, keyPEM, err := issue(template, k.authority)
	if err != nil {
		return err
	}
	server, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	k.server = &server
	k.save(serverFile, slices.Concat(certPEM, keyPEM))
	k.log.Info("made a certificate for the console", "until", template.NotAfter.UTC().Format(time.DateOnly))
	return nil
}

// issue makes a key and a certificate for it. With no authority, the certificate signs itself.
func issue(template *x509.Certificate, authority *tls.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}

	certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return certPEM, keyPEM, nil
}
