package arm

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemolt/nodemolt/internal/provider"
)

type errorCase struct {
	status int
	body   string
	class  provider.Class
	text   string
}

func errorCases() []errorCase {
	notAllowed := func(message string) string { return `{"code":"OperationNotAllowed","message":"` + message + `"}` }
	return []errorCase{
		{409, notAllowed("an in progress scale of pool quota"), provider.Busy, "OperationNotAllowed: an in progress scale of pool quota"},
		{409, notAllowed("exceeding approved Cores quota"), provider.Quota, "OperationNotAllowed: exceeding approved Cores quota"},
		{400, notAllowed("not in the Running power state"), provider.Stopped, "OperationNotAllowed: not in the Running power state"},
		{429, notAllowed("later"), provider.Throttled, "OperationNotAllowed: later"},
		{409, notAllowed("no"), provider.Busy, "OperationNotAllowed: no"},
		{400, notAllowed("no"), provider.Invalid, "OperationNotAllowed: no"},
		{409, `{"code":"EtagMismatch","message":"race"}`, provider.Busy, "EtagMismatch: race"},
		{412, `{"code":"EtagMismatch","message":"old"}`, provider.Stale, "EtagMismatch: old"},
		{429, `{"error":{"code":"RetryableErrorDueToAnotherOperation","message":"m"}}`, provider.Busy, "RetryableErrorDueToAnotherOperation: m"},
		{403, `{"error":{"code":"DenyAssignmentAuthorizationFailed","message":"m"}}`, provider.Locked, "DenyAssignmentAuthorizationFailed: m"},
		{400, `{"code":"BadRequest","subcode":"ErrCode_InsufficientVCPUQuota","message":"m"}`, provider.Quota, "ErrCode_InsufficientVCPUQuota: m"},
		{400, `{"code":"ValidationError","subcode":"Other","message":"m","details":null}`, provider.Invalid, "Other: m"},
		{0, `{"code":"UpgradeFailed","message":"outer","details":[{"code":"X","details":[{"code":"SubnetIsFull","message":"inner"}]}]}`, provider.Addresses, "SubnetIsFull: inner"},
		{0, `{"code":"Outer","innererror":{"code":"zonalallocationfailed","message":"m"}}`, provider.Capacity, "zonalallocationfailed: m"},
		{0, `{"code":"Outer","message":"Code=\"QuotaExceeded\" Message=\"4 more\""}`, provider.Quota, "QuotaExceeded: 4 more"},
		{0, `{"code":"Outer","message":"got {\"error\":{\"code\":\"AllocationFailed\",\"message\":\"m\"}} back"}`, provider.Capacity, "AllocationFailed: m"},
		{0, `{"code":"AKSOperationPreempted","message":"a\r\n\u001b[2Jb\u202e"}`, provider.Canceled, "AKSOperationPreempted: a [2Jb"},
		{0, `{"code":7,"message":"m"}`, provider.Failed, "m"},
		{0, ``, provider.Failed, "Azure gave no reason"},
		{502, `<html>`, provider.Unavailable, "Azure answered 502 Bad Gateway"},
		{400, strings.Repeat(`{"error":`, 5000) + "1" + strings.Repeat("}", 5000), provider.Invalid, "Azure answered 400 Bad Request"},
	}
}

func TestClassify(t *testing.T) {
	for _, c := range errorCases() {
		if got := Classify(c.status, []byte(c.body)); got.Class != c.class || got.Error() != c.text {
			t.Errorf("%d %.200s: got %s %q, want %s %q", c.status, c.body, got.Class, got, c.class, c.text)
		}
	}
}

func FuzzReplies(f *testing.F) {
	for _, c := range errorCases()[:20] {
		f.Add(c.body)
	}
	f.Add("aks1:status:abort:work:/a?b=c:d")
	f.Add("azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/m")
	f.Fuzz(func(t *testing.T, text string) {
		got := Classify(0, []byte(text))
		if line := got.Error(); got.Class == "" || got.Message == "" || utf8.RuneCountInString(line) > maxCode+maxMessage+2 ||
			strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("got %s %q", got.Class, line)
		}
		if o, valid := parseOperation(provider.Operation(text)); valid && string(o.token()) != text {
			t.Errorf("%q came back as %q", text, o.token())
		}
		if machine, valid := ParseMachine(text); valid && (strings.Contains(machine.ID+"/", "./") || strings.ContainsAny(machine.ID, "?#% ")) {
			t.Errorf("accepted %q", machine.ID)
		}
	})
}

func TestRetryAfterForms(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{"3": 3 * time.Second, "Thu, 01 Jan 2026 00:02:00 GMT": 2 * time.Minute, "99999999999999": time.Hour, "-1": 0, "": 0} {
		if got := retryAfter(http.Header{"Retry-After": {text}}, now); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestZoneRestrictions(t *testing.T) {
	var s sku
	err := json.Unmarshal([]byte(`{"family":"f","restrictions":[{"type":"Zone","reasonCode":"QuotaId","restrictionInfo":{"zones":["3","1"]}}]}`), &s)
	if diff := cmp.Diff(provider.Size{Family: "f", Restriction: "QuotaId", RestrictedZones: []string{"1", "3"}}, s.size()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
