package azuresim

import (
	"fmt"
	"net/http"
	"regexp"
	"time"
)

// UseServicePrincipal gives the cluster a service principal in place of its managed identity, with
// one secret for each expiry, and returns its client ID.
func (c *Cluster) UseServicePrincipal(expiries ...time.Time) string {
	defer c.server.lock()()
	clientID := c.server.newID()
	c.server.applications[clientID] = expiries
	c.properties.Set("servicePrincipalProfile.clientId", clientID)
	return clientID
}

var applicationPath = regexp.MustCompile(`(?i)^/v1\.0/applications\(appId='([^']*)'\)$`)

func (s *Server) admitGraph(r *request, method string) *Error {
	found := applicationPath.FindStringSubmatch(r.path)
	if found == nil || method != http.MethodGet {
		return armError(http.StatusBadRequest, "BadRequest", "No resource is served at '%s'.", r.path)
	}
	r.route = route{method: method, call: GetApplication, handle: (*Server).getApplication}
	r.parameters = map[string]string{"name": found[1]}
	if failure := s.authenticate(r, s.GraphURL(), "https://graph.microsoft.com"); failure != nil {
		return failure
	}
	if !s.identities[r.caller].may(ReadApplications, subscriptionPath) {
		return armError(http.StatusForbidden, "Authorization_RequestDenied", "Insufficient privileges to complete the operation.")
	}
	return nil
}

func (s *Server) getApplication(r *request) (reply, *Error) {
	expiries, found := s.applications[r.parameters["name"]]
	if !found {
		return reply{}, armError(http.StatusNotFound, "Request_ResourceNotFound", "The application '%s' does not exist.", r.parameters["name"])
	}
	secrets := []Object{}
	for i, expiry := range expiries {
		secrets = append(secrets, Object{
			"keyId":         fmt.Sprintf("5ec2e700-0000-4000-8000-%012d", i),
			"displayName":   fmt.Sprintf("secret-%d", i+1),
			"secretText":    nil,
			"startDateTime": expiry.UTC().AddDate(-1, 0, 0).Format(time.RFC3339),
			"endDateTime":   expiry.UTC().Format(time.RFC3339),
		})
	}
	return ok(Object{"passwordCredentials": secrets})
}
