package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a self-signed certificate, which is its own authority.
type Certificate struct {
	File string         // holds the certificate and its key, as PEM
	Pool *x509.CertPool // trusts it
}

// InfluxCertificate makes a certificate that a server or a client can show,
// for 127.0.0.1 and the name influx.test.
func InfluxCertificate(t testing.TB) Certificate {
	t.Helper()
	c, err := WriteCertificate(t.TempDir())
	if err != nil {
		t.Fatalf("making a certificate: %v", err)
	}
	return c
}

// WriteCertificate is [InfluxCertificate] for a program that is no test. It puts the file in dir.
func WriteCertificate(dir string) (Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "influx.test"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		DNSNames:              []string{"influx.test"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Certificate{}, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)

	c := Certificate{File: filepath.Join(dir, "cert.pem"), Pool: x509.NewCertPool()}
	c.Pool.AppendCertsFromPEM(text)
	return c, os.WriteFile(c.File, text, 0o600)
}
