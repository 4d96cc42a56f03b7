package policy

import (
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func TestUpToDateGoesByTheNodesReports(t *testing.T) {
	for _, channel := range []string{"SecurityPatch", "Unmanaged"} {
		w := newWorld(t, "pool: POOL, upgradePolicy: Rolling, channels: ["+channel+"]")
		w.want("UpToDate True UpToDate", "nothing is due")
		report := w.Cluster.States["b"].Status.Packages
		report.Excluded, report.ExcludedNames = 1, []string{"runc"}
		w.want("UpToDate True UpToDate", "security updates are excluded on b, such as those of runc")
		report.UnbootedKernel = "6.2"
		w.want("UpToDate False KernelNotBooted", "boot of b passed over a newer kernel, such as 6.2")
		report.Open, report.Oldest = 1, []v1alpha1.OpenUpdate{{Name: "systemd"}}
		w.want("UpToDate False UpdatesOpen", "open on b, such as those of systemd")
		report.Problem, report.CheckTime = "no mirror", nil
		w.want("UpToDate Unknown NotAssessed", "on b: no mirror")
	}
}
