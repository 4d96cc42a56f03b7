package arm

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/nodemolt/nodemolt/internal/provider/providertest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

// Only the choice is tested here. No credential is built, so nothing could be run or asked.
func TestCredentialChoice(t *testing.T) {
	home := t.TempDir()
	providertest.Save(t, filepath.Join(home, ".azure", "azureProfile.json"), nil)
	for want, o := range map[string]Options{
		"environment":          {Getenv: providertest.Environment(envSecret, "s", envTokenFile, "f", "HOME", home)},
		"workload-identity":    {Getenv: providertest.Environment(envTokenFile, "f", "HOME", home)},
		"cli":                  {Getenv: providertest.Environment("HOME", home)},
		"managed-identity":     {Getenv: providertest.Environment(envSecret, "s"), Credential: "Managed-Identity"},
		"no Azure credential":  {Getenv: providertest.Environment(envClient, "c", "IDENTITY_ENDPOINT", "e", "HOME", t.TempDir())},
		"Run `az login`":       {Getenv: providertest.Environment("HOME", home, "AZURE_CONFIG_DIR", t.TempDir())},
		"to a custom endpoint": {Getenv: providertest.Environment("HOME", home), Endpoint: "https://127.0.0.1:1"},
		"turns Azure off":      {Getenv: providertest.Environment(envSecret, "s"), Credential: "none"},
		"must be one of":       {Getenv: providertest.Environment(), Credential: "default"},
	} {
		got, err := o.chooseCredential()
		if got != want && (err == nil || slices.Contains(Credentials(), want) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestClouds(t *testing.T) {
	for cloud, want := range map[string]string{
		"":                  "management.azure.com graph.microsoft.com https://login.microsoftonline.com/",
		"AzureUSGovernment": "management.usgovcloudapi.net graph.microsoft.us https://login.microsoftonline.us/",
		"china":             "management.chinacloudapi.cn microsoftgraph.chinacloudapi.cn https://login.chinacloudapi.cn/",
	} {
		e := providertest.OK(Options{Cloud: cloud}.endpoints())(t)
		if got := e.manager.Host + " " + e.graph.Host + " " + e.login; got != want {
			t.Errorf("%q: got %s", cloud, got)
		}
	}
}

func TestACertificateCredential(t *testing.T) {
	key := providertest.OK(rsa.GenerateKey(rand.Reader, 1024))(t)
	der := providertest.OK(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, &key.PublicKey, key))(t)
	file := providertest.Save(t, filepath.Join(t.TempDir(), "client.pem"), slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	w := providertest.OK(azuresim.Start(azuresim.Options{}))(t)
	t.Cleanup(w.Close)
	o := Options{Getenv: providertest.Environment(envTenant, "t", envClient, "c", envCertificate, file)}
	credential := providertest.OK(o.newCredential(providertest.OK(o.chooseCredential())(t), azcore.ClientOptions{Cloud: w.ClientOptions().Cloud, Transport: w.Client()}))(t)
	if _, is := credential.(*azidentity.ClientCertificateCredential); !is {
		t.Errorf("got %T", credential)
	}
}
