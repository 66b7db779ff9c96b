package harness

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Certificate is for 127.0.0.1. It is its own authority, and serves both
// servers and clients.
type Certificate struct {
	CertFile, KeyFile string
	Client            *tls.Config

	authority *Certificate
}

// NewCertificate writes a certificate. With authentication on, etcd takes its
// common name, which may be empty, as the user.
func NewCertificate(t testing.TB, commonName string) *Certificate {
	return newCertificate(t, nil, func(template *x509.Certificate) { template.Subject.CommonName = commonName })
}

// Issue writes a certificate that c signs, after edit has spoiled it in some way.
func (c *Certificate) Issue(t testing.TB, edit func(*x509.Certificate)) *Certificate {
	return newCertificate(t, c, func(template *x509.Certificate) {
		template.Subject.CommonName = "issued"
		template.IsCA = false
		edit(template)
	})
}

func newCertificate(t testing.TB, authority *Certificate, edit func(*x509.Certificate)) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{Organization: []string{"test"}},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	edit(template)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		signer = authority.Client.Certificates[0]
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)

	dir := t.TempDir()
	c := &Certificate{
		CertFile: filepath.Join(dir, "cert.pem"),
		KeyFile:  filepath.Join(dir, "key.pem"),
		Client:   &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}},
	}
	c.authority = cmp.Or(authority, c)
	c.Client.RootCAs.AppendCertsFromPEM(certPEM)
	require.NoError(t, os.WriteFile(c.CertFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(c.KeyFile, keyPEM, 0o600))
	return c
}

// Flags returns what etcdctl and raftguard need to use the certificate.
func (c *Certificate) Flags() []string {
	return []string{"--cacert", c.CertFile, "--cert", c.CertFile, "--key", c.KeyFile}
}

// Settings returns the value of peer-transport-security, or of the clients' setting.
func (c *Certificate) Settings() Settings {
	return Settings{"cert-file": c.CertFile, "key-file": c.KeyFile, "trusted-ca-file": c.authority.CertFile, "client-cert-auth": true}
}
