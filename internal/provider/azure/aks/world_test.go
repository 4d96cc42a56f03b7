package aks

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/azure/clienttest"
	"github.com/nodemolt/nodemolt/internal/provider/providertest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const (
	oldImage = "AKSUbuntu-2204gen2containerd-202608.14.0"
	newImage = "AKSUbuntu-2204gen2containerd-202608.20.0"
	patience = time.Minute
)

// world is a simulated Azure with one cluster, whose pool "work" is one image behind.
type world struct {
	*azuresim.Server
	t       *testing.T
	cluster *azuresim.Cluster
	pool    *azuresim.Pool
	options Options
	aks     *Provider
}

func errOf[T any](_ T, err error) error { return err }

func wantClass(t *testing.T, err error, class provider.Class, text string) {
	t.Helper()
	if provider.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %q (%v), want %s with %q", provider.ClassOf(err), err, class, text)
	}
}

func newWorld(t *testing.T, options azuresim.Options, cluster azuresim.ClusterSpec, pool azuresim.PoolSpec) *world {
	t.Helper()
	options.PollAfter, options.Minute = -1, 10*time.Millisecond
	w := &world{Server: providertest.OK(azuresim.Start(options))(t), t: t}
	t.Cleanup(w.Close)
	cluster.GrowToMinimum = true
	w.cluster = providertest.OK(w.AddCluster(cluster))(t)
	pool.Name, pool.Image = "work", oldImage
	w.pool = providertest.OK(w.cluster.AddPool(t.Context(), pool))(t)
	w.cluster.PublishImage(newImage)
	w.options = Options{Cluster: w.cluster.ID(), Endpoint: w.URL(), GraphEndpoint: w.GraphURL(), CA: w.CertificatePEM(), Speedup: 1000}
	w.signIn(w.Identity())
	return w
}

func smallWorld(t *testing.T) *world {
	t.Helper()
	return newWorld(t, azuresim.Options{Unthrottled: true}, azuresim.ClusterSpec{}, azuresim.PoolSpec{Count: 3})
}

// bothWays runs a test under both settings of what Azure does not document.
func bothWays(t *testing.T, test func(*testing.T, azuresim.Options)) {
	for name, unconfirmed := range map[string]azuresim.Unconfirmed{"likely": azuresim.Likely(), "contrary": azuresim.Contrary()} {
		t.Run(name, func(t *testing.T) {
			test(t, azuresim.Options{Unconfirmed: unconfirmed, Unthrottled: true, PageSize: 2})
		})
	}
}

func (w *world) signIn(identity azuresim.Identity) {
	w.options.Getenv = providertest.Environment(envAuthority, w.URL(), envTenant, azuresim.TenantID, envClient, identity.ClientID, envSecret, identity.Secret)
	w.aks = providertest.OK(Connect(w.t.Context(), w.options, nil))(w.t)
}

func (w *world) read() provider.Pool { return providertest.OK(w.aks.Pool(w.t.Context(), "work"))(w.t) }

func (w *world) providerIDs() (ids []string) {
	for _, machine := range providertest.OK(w.aks.Machines(w.t.Context(), "work"))(w.t) {
		ids = append(ids, "azure://"+machine.ID)
	}
	return ids
}

func (w *world) surge() arm.Update {
	pool := w.read()
	return arm.Update{Pool: "work", Version: pool.Version, Change: clienttest.GrowTo(pool, pool.Size+1)}
}

func (w *world) upgrade() arm.Upgrade {
	return arm.Upgrade{Pool: "work", Version: w.read().Version, Image: newImage}
}

func (w *world) wait(op provider.Operation) provider.Progress {
	w.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if progress := providertest.OK(w.aks.Poll(w.t.Context(), op))(w.t); progress.Done {
			return progress
		}
	}
	w.t.Fatalf("%s did not end", op)
	return provider.Progress{}
}

type fixedToken struct{}

func (fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "test", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

const scriptedCluster = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c"

// scripted is a provider whose Azure is a handler, for replies that the simulator never gives.
func scripted(t *testing.T, handler http.HandlerFunc) (*Provider, *httptest.Server) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	api := providertest.OK(arm.NewClient(Options{Endpoint: server.URL, CA: ca, Token: fixedToken{}, Speedup: 1000}))(t)
	return &Provider{api: api, cluster: providertest.OK(arm.ParseCluster(scriptedCluster))(t), nodeGroup: "/subscriptions/s/resourceGroups/mc"}, server
}

func answer(w http.ResponseWriter, status int, body string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

const (
	envTenant      = "AZURE_TENANT_ID"
	envClient      = "AZURE_CLIENT_ID"
	envSecret      = "AZURE_CLIENT_SECRET"
	envCertificate = "AZURE_CLIENT_CERTIFICATE_PATH"
	envTokenFile   = "AZURE_FEDERATED_TOKEN_FILE"
	envAuthority   = "AZURE_AUTHORITY_HOST"
)

type Options = arm.Options

func Connect(ctx context.Context, options Options, providerIDs []string) (*Provider, error) {
	api, err := arm.NewClient(options)
	if err != nil {
		return nil, err
	}
	return New(ctx, api, options.Cluster, providerIDs)
}
