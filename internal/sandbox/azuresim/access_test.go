package azuresim_test

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func TestContrarySetsEverySwitch(t *testing.T) {
	for field, value := range reflect.ValueOf(azuresim.Contrary()).Fields() {
		if !value.Bool() {
			t.Errorf("Contrary leaves %s off", field.Name)
		}
	}
}

func TestAPIVersions(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{LaterAPIVersions: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		const refused = "InvalidApiVersionParameter"
		for version, code := range map[string]string{
			"": "MissingApiVersionParameter", "2025-10-01": refused, "2026-08-02-preview": refused, "2026-09-01": pick(on, "", refused),
		} {
			equal(t, w.get(w.pool.ID()+"?api-version="+version).code(), code)
		}
	})
}

func TestBadRequests(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.get(strings.ToUpper(w.pool.ID())).want(http.StatusOK, "")
	w.get(strings.Replace(w.pool.ID(), "1111", "9999", 1)).want(http.StatusNotFound, "SubscriptionNotFound")
	w.get(subscription+"/resourceGroups/other").want(http.StatusNotFound, "ResourceGroupNotFound")
	w.get(w.cluster.ID()+"x").want(http.StatusNotFound, "ResourceNotFound")
	w.get(w.cluster.ID()+"/agentPools?$skipToken=x&api-version="+azuresim.APIVersion).want(http.StatusBadRequest, "InvalidSkipToken")
	w.send(http.MethodPatch, w.pool.ID(), azuresim.Object{}).want(http.StatusMethodNotAllowed, "MethodNotAllowed")
	w.send(http.MethodPut, w.pool.ID(), []byte("[1")).want(http.StatusBadRequest, "InvalidRequestContent")
	w.send(http.MethodPut, w.pool.ID(), nil).want(http.StatusBadRequest, "InvalidParameter")
	w.token = ""
	w.get(w.pool.ID()).want(http.StatusUnauthorized, "InvalidAuthenticationToken")
}

func TestTheClientReachesNoOtherServer(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	other := httptest.NewTLSServer(http.NotFoundHandler())
	defer other.Close()
	_, err := w.try(http.MethodGet, other.URL, nil)
	contains(t, err, "is not the simulated Azure")
}

func TestTokensExpire(t *testing.T) {
	w := newWorld(t, azuresim.Options{TokenLifetime: time.Second})
	eventually(t, func() bool { return w.get(w.pool.ID()).code() == "ExpiredAuthenticationToken" })
}

func TestRoles(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.Deny("Microsoft.Compute/*/read")
	contains(t, w.get(w.scaleSet()).want(http.StatusForbidden, "AuthorizationFailed").Text("error.message"), "Microsoft.Compute/virtualMachineScaleSets/read")
	w.Deny()
	w.get(w.scaleSet()).want(http.StatusOK, "")

	for scope, status := range map[string]int{w.cluster.ID(): http.StatusForbidden, w.cluster.ResourceGroupID(): http.StatusOK} {
		w.signIn(w.AddIdentity(azuresim.Grant{Scope: scope, Actions: []string{"Microsoft.ContainerService/*"}}), w.URL())
		started := w.put(nil)
		started.ends("Succeeded")
		equal(t, w.get(started.header.Get("Azure-AsyncOperation")).status, status)
		w.get(w.cluster.ResourceGroupID()).want(http.StatusForbidden, "AuthorizationFailed")
	}
}

func TestGraph(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	clientID := w.cluster.UseServicePrincipal(monday())
	equal(t, w.get(w.cluster.ID()).Text("properties.servicePrincipalProfile.clientId"), clientID)
	get := func(id string) response {
		return w.get(w.GraphURL() + "/v1.0/applications(appId='" + id + "')?$select=passwordCredentials")
	}
	get(clientID).want(http.StatusUnauthorized, "InvalidAuthenticationTokenAudience")
	w.signIn(w.Identity(), w.GraphURL())
	contains(t, get(clientID).Get("passwordCredentials"), "endDateTime:2026-09-07T12:00:00Z")
	get("other").want(http.StatusNotFound, "Request_ResourceNotFound")
	w.Deny(azuresim.ReadApplications)
	get(clientID).want(http.StatusForbidden, "Authorization_RequestDenied")
}

func TestTheNodeResourceGroupNamesItsClusterAndScaleSets(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	group := strings.ToLower(w.cluster.NodeResourceGroupID())
	equal(t, w.get(w.get(group).Text("managedBy")).Text("id"), w.cluster.ID())
	equal(t, w.get(subscription + "/providers/Microsoft.ContainerService/managedClusters").items()[0].Text("id"), w.cluster.ID())

	w.pool.SetScaleSetPolicy("Rolling", true)
	sets := w.get(group + "/providers/Microsoft.Compute/virtualMachineScaleSets").items()
	equal(t, []string{sets[0].Text("properties.upgradePolicy.mode"), sets[1].Text("properties.upgradePolicy.mode")}, []string{"Manual", "Rolling"})
	instance := w.get(w.scaleSet() + "/virtualMachines").items()[2]
	equal(t, w.get(instance.Text("id")).Text("properties.osProfile.computerName"), w.names()[2])
}

func TestLockdownRefusesRestarts(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{LockdownLooksLikeMissingRole: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		restart := func() response { return w.send(http.MethodPost, w.scaleSet()+"/virtualMachines/1/restart", nil) }
		restart().ends("Succeeded")
		equal(t, w.steps(), "Restarted")
		w.cluster.SetLockdown(true)
		restart().want(http.StatusForbidden, pick(on, "AuthorizationFailed", "DenyAssignmentAuthorizationFailed"))
		equal(t, w.machines.All()[w.names()[1]].Boots, 2)
		w.get(w.scaleSet()).want(http.StatusOK, "")
		w.put(azuresim.Object{"count": 4}).ends("Succeeded")
	})
}

func TestLocks(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	const locks = "/providers/Microsoft.Authorization/locks"
	w.publish()
	remove := w.AddLock("keep", w.cluster.NodeResourceGroupID(), azuresim.CanNotDelete)
	equal(t, w.get(w.cluster.NodeResourceGroupID() + locks).items()[0].Text("properties.level"), "CanNotDelete")
	equal(t, len(w.get(w.cluster.ID()+locks).items()), 0)
	w.put(azuresim.Object{"count": 4}).ends("Succeeded")
	w.upgrade().ends("ScopeLocked")
	w.deleteMachines(w.names()[0]).ends("ScopeLocked")
	remove()
	w.upgrade().ends("Succeeded")

	w.AddLock("freeze", subscription, azuresim.ReadOnly)
	equal(t, len(w.get(w.cluster.ID()+locks).items()), 1)
	w.put(nil).want(http.StatusConflict, "ScopeLocked")
}
