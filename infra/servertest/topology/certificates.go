package topology

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CertifiedName is in each certificate, beside 127.0.0.1. It is never dialled.
const CertifiedName = "server.invalid"

const caFile, certFile, keyFile = "ca.pem", "cert.pem", "key.pem"

// Certificates is a new authority, and one certificate from it for servers and clients alike. Nil means no TLS.
type Certificates struct {
	CA, Cert, Key string // paths

	files  map[string]string
	client *tls.Config
}

// NewCertificates makes them valid for a day.
func NewCertificates(t testing.TB) *Certificates {
	t.Helper()
	authority, authorityKey := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: CertifiedName}, DNSNames: []string{CertifiedName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, authority, authorityKey)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)

	dir, roots := t.TempDir(), x509.NewCertPool()
	roots.AddCert(authority)
	c := &Certificates{
		CA: filepath.Join(dir, caFile), Cert: filepath.Join(dir, certFile), Key: filepath.Join(dir, keyFile),
		files:  map[string]string{caFile: inPEM("CERTIFICATE", authority.Raw), certFile: inPEM("CERTIFICATE", leaf.Raw), keyFile: inPEM("PRIVATE KEY", keyBytes)},
		client: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}},
	}
	for name, text := range c.files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return c
}

// issue signs template, with its own key if there is no parent.
func issue(t testing.TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	must(t, err)
	certificate, err := x509.ParseCertificate(raw)
	must(t, err)
	return certificate, key
}

func inPEM(kind string, raw []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw}))
}

// Client trusts the authority and presents the certificate.
func (c *Certificates) Client() *tls.Config {
	if c == nil {
		return nil
	}
	return c.client.Clone()
}

// beside is a server's own file and the certificates, by name.
func (c *Certificates) beside(name, text string) map[string]string {
	files := map[string]string{name: text}
	if c != nil {
		maps.Copy(files, c.files)
	}
	return files
}
