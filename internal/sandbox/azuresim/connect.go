package azuresim

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// URL is the endpoint of Azure Resource Manager, and the authority host for tokens.
func (s *Server) URL() string { return "https://" + s.address }

// GraphURL is the endpoint of Microsoft Graph.
func (s *Server) GraphURL() string { return "https://" + s.graph }

// CertificatePEM is the certificate to trust, for clients that take a CA file.
func (s *Server) CertificatePEM() []byte { return slices.Clone(s.certificate) }

// Client trusts the server, and refuses to connect to anything else.
func (s *Server) Client() *http.Client { return s.client }

// ClientOptions point the SDK's clients and credentials at the server. Credentials also need
// DisableInstanceDiscovery, as for any private cloud.
func (s *Server) ClientOptions() azcore.ClientOptions {
	return azcore.ClientOptions{
		Transport: s.client,
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: s.URL() + "/",
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
				cloud.ResourceManager: {Endpoint: s.URL(), Audience: s.URL()},
			},
		},
	}
}

// Credential signs in as the default identity.
func (s *Server) Credential() (azcore.TokenCredential, error) {
	return s.CredentialFor(s.defaultIdentity)
}

// CredentialFor signs in with an identity's client secret.
func (s *Server) CredentialFor(identity Identity) (azcore.TokenCredential, error) {
	return azidentity.NewClientSecretCredential(TenantID, identity.ClientID, identity.Secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: s.ClientOptions(), DisableInstanceDiscovery: true})
}

func newCertificate() (tls.Certificate, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Simulated Azure"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, encoded, nil
}

func newClient(trusted *x509.Certificate, addresses ...string) *http.Client {
	roots := x509.NewCertPool()
	roots.AddCert(trusted)
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 16,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !slices.Contains(addresses, address) {
				return nil, fmt.Errorf("%s is not the simulated Azure: point the client at %s", address, addresses[0])
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}
