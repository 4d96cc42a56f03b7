package load_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodemolt/nodemolt/internal/cluster/load"
)

type auditEvent struct {
	Verb, RequestURI, UserAgent string
	User                        struct{ Username string }
	Annotations                 map[string]string
	ObjectRef                   struct{ Resource string }
}

func auditOf(t *testing.T, name string) (events []auditEvent) {
	log, err := os.ReadFile(live.auditLog)
	must(t, err)
	for line := range strings.Lines(string(log)) {
		var event auditEvent
		if json.Unmarshal([]byte(line), &event) == nil && event.User.Username == "system:serviceaccount:shop:"+name {
			events = append(events, event)
		}
	}
	return events
}

func TestLookingAheadOnlyReadsAndCallsNothingDeprecated(t *testing.T) {
	config, kubeconfig := account(t, "reader",
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}},
		rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}},
	)
	before := len(auditOf(t, "reader"))
	for _, args := range [][]string{{"preflight"}, {"preflight", "--target-version", "1.38", "--action", "Restart"}, {"capture"}, {"plan", "--pool", "system"}, {"status"}} {
		if stdout, stderr, status := nodemolt(t, kubeconfig, args...); status == 2 || strings.Contains(stdout+stderr, "permission") {
			t.Errorf("%v: status %d: %s", args, status, stderr)
		}
	}

	// A deprecated call of our own ends the log, and shows that the log would tell of one.
	config.WarningHandler = rest.NoWarnings{}
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ComponentStatuses().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	ours := func(e auditEvent) bool {
		return strings.Contains(e.RequestURI, "componentstatuses") && !strings.HasPrefix(e.UserAgent, "nodemolt")
	}
	var events []auditEvent
	eventually(t, "the audit log", func() bool {
		events = auditOf(t, "reader")[before:]
		return slices.ContainsFunc(events, func(e auditEvent) bool { return ours(e) && e.Annotations["k8s.io/deprecated"] == "true" })
	})

	unstable, helmGets := regexp.MustCompile(`^/apis/[^/]+/v\d+(alpha|beta)`), 0
	for _, e := range slices.DeleteFunc(events, ours) {
		switch {
		case e.Verb != "get" && e.Verb != "list":
			t.Errorf("a write: %+v", e)
		case e.Annotations["k8s.io/deprecated"] != "", unstable.MatchString(e.RequestURI) && !strings.HasPrefix(e.RequestURI, "/apis/nodemolt.io/"):
			t.Errorf("a deprecated or unstable endpoint: %+v", e)
		case e.Verb == "list" && strings.HasPrefix(e.UserAgent, "nodemolt-preflight/") && !strings.Contains(e.RequestURI, "limit="):
			t.Errorf("a list in one piece: %+v", e)
		case e.Verb == "get" && strings.Contains(e.RequestURI, "/secrets/"):
			if helmGets++; !strings.Contains(e.RequestURI, "web.v10") || !strings.HasPrefix(e.UserAgent, "nodemolt-preflight/") {
				t.Errorf("not the current Helm revision, or not our user agent: %+v", e)
			}
		}
	}
	if helmGets != 2 {
		t.Errorf("%d Secrets were read, want one each for --target-version and capture", helmGets)
	}
}

func TestTheControllerListsOnlyWhatItMay(t *testing.T) {
	config, _ := account(t, "narrow", rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"nodes", "deployments"}, Verbs: []string{"list"}})
	before := len(auditOf(t, "narrow"))
	facts := load.APIs(t.Context(), config)
	gaps, _ := json.Marshal(facts.Gaps)
	if !slices.Contains(usesOf(facts), "LastApplied extensions/v1beta1 cart") || !strings.Contains(string(gaps), "no permission to list secrets") {
		t.Errorf("uses %q, gaps %s", usesOf(facts), gaps)
	}

	// A refused call of our own ends the log, and shows that the log would tell of one.
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Fatal("the account may list pods")
	}
	var refused []string
	eventually(t, "the audit log", func() bool {
		refused = nil
		for _, e := range auditOf(t, "narrow")[before:] {
			if e.Verb == "list" && e.Annotations["authorization.k8s.io/decision"] == "forbid" && e.ObjectRef.Resource != "nodes" {
				refused = append(refused, e.ObjectRef.Resource)
			}
		}
		return slices.Contains(refused, "pods")
	})
	if len(refused) > 1 {
		t.Errorf("refused: %q", refused)
	}
}
