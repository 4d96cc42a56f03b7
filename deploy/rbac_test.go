package deploy

import (
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/internal/install/doctor"
	"github.com/nodemolt/nodemolt/internal/preflight/apilifecycle"
)

func TestTheControllerMayListEveryKindThatAnUpgradeCanAffect(t *testing.T) {
	objects, err := RBAC()
	if err != nil {
		t.Fatal(err)
	}
	var role rbacv1.Role
	for _, o := range objects {
		if ID(o) == "clusterrole/"+ControllerAccount {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &role)
		}
	}
	oldest, parseErr := apilifecycle.ParseRelease(doctor.OldestKubernetes)
	if err != nil || parseErr != nil {
		t.Fatal(err, parseErr)
	}
	for _, api := range apilifecycle.All() {
		group, stable := strings.CutSuffix(api.Replacement, "/v1")
		need := authorizationv1.ResourceAttributes{Verb: "list", Group: group, Resource: api.Resource()}
		if stable && api.Removed > oldest && !strings.HasSuffix(api.Kind, "Review") && !slices.Contains(requests(role), need) {
			t.Errorf("%s loses a version in %s: let the controller list %s.%s", api.Kind, api.Removed, need.Resource, group)
		}
	}
}
