package azuresim

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ReadApplications is the Microsoft Graph permission for reading secrets' expiry. Grant and Deny
// take it like an action.
const ReadApplications = "Application.Read.All"

// Grant is a role assignment.
type Grant struct {
	// Scope is a resource ID. Default: the subscription.
	Scope string
	// Actions may contain *, as in a role definition.
	Actions []string
}

// Identity is a service principal that can sign in.
type Identity struct {
	ClientID string
	// Secret is for the client-secret flow.
	Secret string
	// FederatedToken is what a workload identity's token file must contain.
	FederatedToken string

	grants []Grant
	denied []string
}

type token struct {
	clientID, audience string
	expires            time.Time
}

// Identity returns the default identity, which may do anything until Deny says otherwise.
func (s *Server) Identity() Identity { return s.defaultIdentity }

// AddIdentity creates a service principal with these role assignments and no others.
func (s *Server) AddIdentity(grants ...Grant) Identity {
	defer s.lock()()
	identity := Identity{ClientID: s.newID(), Secret: rand.Text(), FederatedToken: rand.Text(), grants: grants}
	s.identities[identity.ClientID] = new(identity)
	return identity
}

// Deny replaces the list of actions that are withheld from the default identity.
func (s *Server) Deny(actions ...string) {
	defer s.lock()()
	s.identities[s.defaultIdentity.ClientID].denied = actions
}

// ExpireTokens makes every token issued so far invalid.
func (s *Server) ExpireTokens() {
	defer s.lock()()
	for value, issued := range s.tokens {
		issued.expires = time.Time{}
		s.tokens[value] = issued
	}
}

func (i *Identity) may(action, resource string) bool {
	covers := func(pattern string) bool {
		expression := "(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
		return pattern == "*" || regexp.MustCompile(expression).MatchString(action)
	}
	return !slices.ContainsFunc(i.denied, covers) && slices.ContainsFunc(i.grants, func(g Grant) bool {
		return within(resource, g.Scope) && slices.ContainsFunc(g.Actions, covers)
	})
}

// admitSignIn routes the requests of the identity platform, and reports whether r is one.
func admitSignIn(r *request, method string, body []byte) bool {
	// A malformed form reads as missing fields, which issueToken reports.
	form, _ := url.ParseQuery(string(body))
	for _, candidate := range []route{
		{method: http.MethodGet, pattern: "/{tenant}/v2.0/.well-known/openid-configuration", handle: (*Server).openIDConfiguration},
		{method: http.MethodPost, pattern: "/{tenant}/oauth2/v2.0/token",
			handle: func(s *Server, r *request) (reply, *Error) { return s.issueToken(r, form), nil }},
	} {
		if parameters, matches := candidate.match(r.path); matches && candidate.method == method {
			r.route, r.parameters = candidate, parameters
			r.call = Token
			return true
		}
	}
	return false
}

func (s *Server) openIDConfiguration(r *request) (reply, *Error) {
	base := s.URL() + "/" + r.parameters["tenant"]
	return ok(Object{
		"issuer":                 base + "/v2.0",
		"token_endpoint":         base + "/oauth2/v2.0/token",
		"authorization_endpoint": base + "/oauth2/v2.0/authorize",
	})
}

func (s *Server) issueToken(r *request, form url.Values) reply {
	refusal := func(status int, code, description string) reply {
		return reply{status: status, body: Object{"error": code, "error_description": description}}
	}
	var audience string
	for scope := range strings.FieldsSeq(form.Get("scope")) {
		if resource, found := strings.CutSuffix(scope, "/.default"); found {
			audience = strings.TrimSuffix(resource, "/")
		}
	}
	identity := s.identities[form.Get("client_id")]
	switch {
	case !strings.EqualFold(r.parameters["tenant"], TenantID):
		return refusal(http.StatusBadRequest, "invalid_request", "AADSTS90002: The tenant was not found.")
	case form.Get("grant_type") != "client_credentials":
		return refusal(http.StatusBadRequest, "unsupported_grant_type", "AADSTS70003: Only client credentials are supported.")
	case identity == nil:
		return refusal(http.StatusBadRequest, "unauthorized_client", "AADSTS700016: The application was not found in the tenant.")
	case form.Has("client_assertion") && strings.TrimSpace(form.Get("client_assertion")) != identity.FederatedToken:
		return refusal(http.StatusUnauthorized, "invalid_client", "AADSTS70021: No federated credential matches the assertion.")
	case !form.Has("client_assertion") && form.Get("client_secret") != identity.Secret:
		return refusal(http.StatusUnauthorized, "invalid_client", "AADSTS7000215: The client secret is invalid.")
	case audience == "":
		return refusal(http.StatusBadRequest, "invalid_scope", "AADSTS1002012: The scope must end in /.default.")
	}
	value := rand.Text()
	s.tokens[value] = token{clientID: identity.ClientID, audience: audience, expires: time.Now().Add(s.options.TokenLifetime)}
	return reply{status: http.StatusOK, body: Object{
		"token_type": "Bearer", "access_token": value, "expires_in": int(s.options.TokenLifetime.Seconds()),
	}}
}

func (s *Server) authenticate(r *request, audiences ...string) *Error {
	issued, found := s.tokens[strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ")]
	switch {
	case !found:
		return armError(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is missing or invalid.")
	case time.Now().After(issued.expires):
		return armError(http.StatusUnauthorized, "ExpiredAuthenticationToken", "The access token has expired.")
	case !slices.Contains(audiences, issued.audience):
		return armError(http.StatusUnauthorized, "InvalidAuthenticationTokenAudience", "The access token is for '%s', not '%s'.", issued.audience, audiences[0])
	}
	r.caller = issued.clientID
	return nil
}

func (s *Server) authorize(r *request) *Error {
	resource := r.path
	// Following an operation takes a role on its resource group; one on the cluster is not enough.
	if op := s.operationsByID[r.parameters["operation"]]; op != nil {
		resource = groupID(op.group)
	}
	forbidden := armError(http.StatusForbidden, "AuthorizationFailed",
		"The client '%s' does not have authorization to perform action '%s' over scope '%s'.", r.caller, r.action, resource)
	if !s.identities[r.caller].may(r.action, resource) {
		return forbidden
	}
	for _, c := range s.clusters {
		if r.method == http.MethodGet || !c.lockedDown() || !within(r.path, groupID(c.NodeResourceGroup())) {
			continue
		}
		if s.options.Unconfirmed.LockdownLooksLikeMissingRole {
			return forbidden
		}
		return armError(http.StatusForbidden, "DenyAssignmentAuthorizationFailed",
			"The client '%s' has permission to perform action '%s' on scope '%s', but a deny assignment blocks it.", r.caller, r.action, resource)
	}
	return nil
}
