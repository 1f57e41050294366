package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Certificates are the paths of PEM files: a private CA, and a certificate that
// it signed for 127.0.0.1, which is valid for both a server and a client.
type Certificates struct{ CA, Cert, Key string }

// NewCertificates writes files that are removed when the test ends.
func NewCertificates(t testing.TB) Certificates {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		return WriteFile(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	caKey, key := Must(rsa.GenerateKey(rand.Reader, 2048))(t), Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: until,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	return Certificates{
		CA:   write("ca.pem", "CERTIFICATE", Must(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey))(t)),
		Cert: write("cert.pem", "CERTIFICATE", Must(x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey))(t)),
		Key:  write("key.pem", "PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(key))(t)),
	}
}

// YAML is the value of a config's tls key.
func (c Certificates) YAML() string {
	return "{ca_file: " + c.CA + ", cert_file: " + c.Cert + ", key_file: " + c.Key + "}"
}
