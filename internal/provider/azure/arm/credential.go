package arm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/nodemolt/nodemolt/internal/provider"
)

// The values of Options.Credential.
const (
	// CredentialAuto takes the first of environment, workload identity and CLI that is
	// configured. It tries no other if that one fails.
	CredentialAuto             = "auto"
	CredentialEnvironment      = "environment"
	CredentialWorkloadIdentity = "workload-identity"
	CredentialCLI              = "cli"
	CredentialManagedIdentity  = "managed-identity"
	// CredentialNone keeps nodemolt away from Azure.
	CredentialNone = "none"
)

const (
	envTenant      = "AZURE_TENANT_ID"
	envClient      = "AZURE_CLIENT_ID"
	envSecret      = "AZURE_CLIENT_SECRET"
	envCertificate = "AZURE_CLIENT_CERTIFICATE_PATH"
	envPassword    = "AZURE_CLIENT_CERTIFICATE_PASSWORD"
	envTokenFile   = "AZURE_FEDERATED_TOKEN_FILE"
	envAuthority   = "AZURE_AUTHORITY_HOST"

	signInFix = "Run `az login`; or set " + envTenant + ", " + envClient + " and one of " + envSecret + ", " + envCertificate +
		" and " + envTokenFile + " (workload identity); or pass --azure-credential managed-identity."
)

// Credentials lists the values of Options.Credential. The first is the default.
func Credentials() []string {
	return []string{CredentialAuto, CredentialEnvironment, CredentialWorkloadIdentity, CredentialCLI, CredentialManagedIdentity, CredentialNone}
}

func (o Options) credentialName() (string, error) {
	name := cmp.Or(strings.ToLower(strings.TrimSpace(o.Credential)), CredentialAuto)
	if !slices.Contains(Credentials(), name) {
		return "", Refusal(provider.Invalid, "", "--azure-credential must be one of %s", strings.Join(Credentials(), ", "))
	}
	return name, nil
}

func (o Options) env(name string) string {
	if o.Getenv == nil {
		return strings.TrimSpace(os.Getenv(name))
	}
	return strings.TrimSpace(o.Getenv(name))
}

// chooseCredential decides from local settings alone: it runs nothing and asks no host.
func (o Options) chooseCredential() (string, error) {
	name, err := o.credentialName()
	switch {
	case err != nil:
		return "", err
	case name == CredentialNone:
		return "", Refusal(provider.Unauthenticated, "Pass another --azure-credential.", "--azure-credential none turns Azure off")
	case name != CredentialAuto:
		return name, nil
	case o.env(envSecret) != "" || o.env(envCertificate) != "":
		return CredentialEnvironment, nil
	case o.env(envTokenFile) != "":
		return CredentialWorkloadIdentity, nil
	case !o.hasCLIProfile():
		return "", Refusal(provider.Unauthenticated, signInFix, "no Azure credential is configured")
	case o.Endpoint != "":
		return "", Refusal(provider.Unauthenticated, "Pass --azure-credential cli to allow it.", "your Azure CLI login is not sent to a custom endpoint unasked")
	}
	return CredentialCLI, nil
}

func (o Options) hasCLIProfile() bool {
	dir := o.env("AZURE_CONFIG_DIR")
	if home := cmp.Or(o.env("USERPROFILE"), o.env("HOME")); dir == "" && home != "" {
		dir = filepath.Join(home, ".azure")
	}
	if dir == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(dir, "azureProfile.json"))
	return err == nil
}

func (o Options) credential(login string, transport *http.Client) (azcore.TokenCredential, error) {
	if o.Token != nil {
		return explainedCredential{o.Token, "given", nil}, nil
	}
	name, err := o.chooseCredential()
	if err != nil {
		return nil, err
	}
	explained := explainedCredential{name: name, secrets: []string{o.env(envSecret), o.env(envPassword)}}
	explained.inner, err = o.newCredential(name, azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: cmp.Or(o.env(envAuthority), login)},
		Transport: transport,
		Retry:     policy.RetryOptions{MaxRetries: -1},
	})
	if err != nil {
		return nil, explained.explain("cannot be used", err)
	}
	return explained, nil
}

// newCredential turns instance discovery off throughout, since that would ask the public cloud's
// login host about any other.
func (o Options) newCredential(name string, client azcore.ClientOptions) (azcore.TokenCredential, error) {
	tenant, id := o.env(envTenant), o.env(envClient)
	switch name {
	case CredentialCLI:
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
	case CredentialManagedIdentity:
		// The SDK's own transport and retries suit the metadata service.
		var options azidentity.ManagedIdentityCredentialOptions
		if id != "" {
			options.ID = azidentity.ClientID(id)
		}
		return azidentity.NewManagedIdentityCredential(&options)
	case CredentialWorkloadIdentity:
		if err := o.require(envTenant, envClient, envTokenFile); err != nil {
			return nil, err
		}
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: client, DisableInstanceDiscovery: true, TenantID: tenant, ClientID: id, TokenFilePath: o.env(envTokenFile),
		})
	}
	if o.env(envSecret) != "" || o.env(envCertificate) == "" {
		if err := o.require(envTenant, envClient, envSecret); err != nil {
			return nil, err
		}
		return azidentity.NewClientSecretCredential(tenant, id, o.env(envSecret),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: true})
	}
	if err := o.require(envTenant, envClient); err != nil {
		return nil, err
	}
	data, err := readText(o.env(envCertificate))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envCertificate, err)
	}
	certificates, key, err := azidentity.ParseCertificates(data, []byte(o.env(envPassword)))
	if err != nil {
		return nil, fmt.Errorf("%s names no PEM or PKCS#12 file with a certificate and its key: %w", envCertificate, err)
	}
	return azidentity.NewClientCertificateCredential(tenant, id, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: true})
}

func (o Options) require(variables ...string) error {
	missing := slices.DeleteFunc(variables, func(name string) bool { return o.env(name) != "" })
	if len(missing) > 0 {
		return fmt.Errorf("it lacks %s", strings.Join(missing, ", "))
	}
	return nil
}

// explainedCredential tells a failure to sign in from a failure of the request that needed it.
type explainedCredential struct {
	inner   azcore.TokenCredential
	name    string
	secrets []string
}

func (c explainedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	token, err := c.inner.GetToken(ctx, options)
	if err != nil {
		return azcore.AccessToken{}, c.explain("gave no token", err)
	}
	return token, nil
}

func (c explainedCredential) explain(what string, err error) error {
	text := strings.ReplaceAll(err.Error(), strings.Repeat("-", 80), "")
	for _, secret := range c.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "(secret)")
		}
	}
	return Refusal(provider.Unauthenticated, signInFix, "the %s credential %s: %s", c.name, what, text)
}
