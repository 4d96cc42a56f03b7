package azuresim_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func sdkPools(w *world, credential azcore.TokenCredential, version string) *armcontainerservice.AgentPoolsClient {
	options := &arm.ClientOptions{ClientOptions: w.ClientOptions()}
	options.APIVersion, options.Retry.MaxRetries = version, -1
	return must(armcontainerservice.NewAgentPoolsClient(azuresim.SubscriptionID, credential, options))
}

func finish[T any](poller *runtime.Poller[T], err error) error {
	if err == nil {
		_, err = poller.PollUntilDone(context.Background(), &runtime.PollUntilDoneOptions{Frequency: time.Millisecond})
	}
	return err
}

func sdkCode(err error) string {
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return failure.ErrorCode
	}
	return ""
}

func TestTheSDKTakesAPoolThroughItsLife(t *testing.T) {
	w := newWorld(t, azuresim.Options{PageSize: 1})
	ctx, client := t.Context(), sdkPools(w, must(w.Credential()), azuresim.APIVersion)

	body := armcontainerservice.AgentPool{Properties: &armcontainerservice.ManagedClusterAgentPoolProfileProperties{Count: new(int32(2))}}
	check(t, finish(client.BeginCreateOrUpdate(ctx, "sandbox-rg", "sandbox", "green", body, nil)))
	var names []string
	for pager := client.NewListPager("sandbox-rg", "sandbox", nil); pager.More(); {
		for _, pool := range must(pager.NextPage(ctx)).Value {
			names = append(names, *pool.Name)
		}
	}
	equal(t, names, []string{"system", "work", "green"})
	equal(t, len(w.Requests(azuresim.ListPools)), 3)

	newer := w.publish()
	check(t, finish(client.BeginUpgradeNodeImageVersion(ctx, "sandbox-rg", "sandbox", "green", nil)))
	equal(t, *must(client.Get(ctx, "sandbox-rg", "sandbox", "green", nil)).Properties.NodeImageVersion, newer)
	profile := must(client.GetUpgradeProfile(ctx, "sandbox-rg", "sandbox", "green", nil))
	equal(t, *profile.Properties.RecentlyUsedVersions[0].NodeImageVersion, w.first)

	green := w.cluster.Pool("green")
	doomed := armcontainerservice.AgentPoolDeleteMachinesParameter{MachineNames: []*string{new(green.State().Machines[0].Name)}}
	check(t, finish(client.BeginDeleteMachines(ctx, "sandbox-rg", "sandbox", "green", doomed, nil)))
	equal(t, green.State().Count, 1)

	w.Hold(azuresim.Match{Call: azuresim.PutPool}, 0)
	held := must(client.BeginCreateOrUpdate(ctx, "sandbox-rg", "sandbox", "green", body, nil))
	check(t, finish(client.BeginAbortLatestOperation(ctx, "sandbox-rg", "sandbox", "green", nil)))
	equal(t, sdkCode(finish(held, nil)), "OperationCanceled")

	check(t, finish(client.BeginDelete(ctx, "sandbox-rg", "sandbox", "green", nil)))
	equal(t, w.cluster.Pool("green") == nil, true)
	equal(t, len(w.machines.All()), 4)
}

func TestTheSDKsOwnModelLosesFieldsAndItsOwnVersionIsRefused(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	ctx, client := t.Context(), sdkPools(w, must(w.Credential()), azuresim.APIVersion)
	pool := must(client.Get(ctx, "sandbox-rg", "sandbox", "work", nil)).AgentPool
	check(t, finish(client.BeginCreateOrUpdate(ctx, "sandbox-rg", "sandbox", "work", pool, nil)))
	equal(t, w.last().Changed, []string{azuresim.UnknownSetting})

	_, err := sdkPools(w, must(w.Credential()), "").Get(ctx, "sandbox-rg", "sandbox", "work", nil)
	equal(t, sdkCode(err), "InvalidApiVersionParameter")
}

func TestSignIn(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	workload := func(assertion string) azcore.TokenCredential {
		file := filepath.Join(t.TempDir(), "token")
		check(t, os.WriteFile(file, []byte(assertion), 0o600))
		return must(azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: w.ClientOptions(), DisableInstanceDiscovery: true,
			TenantID: azuresim.TenantID, ClientID: w.Identity().ClientID, TokenFilePath: file,
		}))
	}
	_, err := sdkPools(w, workload(w.Identity().FederatedToken), azuresim.APIVersion).Get(t.Context(), "sandbox-rg", "sandbox", "work", nil)
	check(t, err)

	for code, credential := range map[string]azcore.TokenCredential{
		"AADSTS70021":   workload("another"),
		"AADSTS7000215": must(w.CredentialFor(azuresim.Identity{ClientID: w.Identity().ClientID, Secret: "wrong"})),
		"AADSTS700016":  must(w.CredentialFor(azuresim.Identity{ClientID: "nobody", Secret: "wrong"})),
	} {
		_, err := credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{w.URL() + "/.default"}})
		contains(t, err, code)
	}

	w.ExpireTokens()
	w.get(w.pool.ID()).want(http.StatusUnauthorized, "ExpiredAuthenticationToken")
}
