package agent

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent/packages"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// retrySurveys is how many times sooner a survey is repeated that met a trouble which can pass.
const retrySurveys = 12

// surveyMemory is this process's latest look at the host's packages.
type surveyMemory struct {
	report v1alpha1.PackageReport
	// contents is nil if the packages have never been listed.
	contents *v1alpha1.PackageContents
	settings v1alpha1.PatchSettings
	bootID   string
	next     time.Time
}

// noteSurvey takes what a job found. stored, the report in the NodeState, carries the times over from an earlier process.
func (w *workMemory) noteSurvey(j *job, stored *v1alpha1.PackageReport, interval time.Duration) {
	next := &surveyMemory{contents: j.survey.Contents, settings: j.settings, bootID: j.bootID}
	if last := w.surveyed; last != nil {
		stored = &last.report
		if next.contents == nil {
			next.contents = last.contents
		}
	}
	next.report = j.survey.Report(stored, j.boot, j.ended)
	next.report.Contents, next.report.Problem = nil, ""
	if j.survey.Err != nil {
		next.report.Problem = clip(j.survey.Err.Error(), v1alpha1.MaxMessageBytes)
		if trouble, known := errors.AsType[*packages.Trouble](j.survey.Err); !known || trouble.Passes() {
			interval /= retrySurveys
		}
	}
	// A survey that could list nothing keeps the last cause, but only over the same boot.
	if j.survey.Contents == nil && (w.surveyed == nil || w.surveyed.bootID != j.bootID) {
		next.report.RebootCause, next.report.UnbootedKernel = "", ""
	}
	next.report.RebootCause = clip(next.report.RebootCause, v1alpha1.MaxMessageBytes)
	// The jitter keeps a cluster's nodes from asking a mirror all at once.
	next.next = j.ended.Add(wait.Jitter(interval*3/4, 2.0/3))
	w.surveyed = next
}

// reportPackages puts the latest survey in the status. reportedBootID is that of the stored status.
func (s workSituation) reportPackages(reportedBootID string) {
	var report v1alpha1.PackageReport
	switch {
	case s.surveyed != nil:
		report, reportedBootID = s.surveyed.report, s.surveyed.bootID
		if report.Inventory != "" && s.spec.SendInventory == report.Inventory {
			report.Contents = s.surveyed.contents
		}
		s.status.Inventory = s.surveyed.answer(s.spec.InventoryOf, s.status)
	case s.status.Packages != nil:
		report = *s.status.Packages
		report.Contents = nil
	default:
		return
	}
	if reportedBootID != s.status.BootID {
		report.RebootCause = ""
	}
	if patchset.Reimaged(s.status.Packages, &report) && s.status.Patch != nil {
		// The installed package set went with the old disk, and the node's own updater must not stay off on its account.
		patch := *s.status.Patch
		patch.Level, s.status.Patch = "", &patch
	}
	s.status.Packages = &report
}

func (s workSituation) decideSurvey() *job {
	last := s.surveyed
	current := last != nil && last.bootID == s.status.BootID && s.now.Before(last.next) && equality.Semantic.DeepEqual(last.settings, s.spec.PatchSettings)
	// A node that is being patched has its next request in a moment, and the install ends with a survey.
	if current || !s.free() || s.spec.Patch != nil && last != nil {
		return nil
	}
	return &job{surveys: true, settings: s.spec.PatchSettings}
}

// answer lists the packages for a NodeImage once, and drops the answer with the request.
func (m *surveyMemory) answer(image string, status *v1alpha1.NodeStateStatus) *v1alpha1.Inventory {
	if image == "" {
		return nil
	} else if last := status.Inventory; last != nil && last.Image == image {
		return last
	}
	answer := &v1alpha1.Inventory{Image: image, Kernel: status.Kernel}
	if m.contents == nil {
		answer.Problem = m.report.Problem
		return answer
	}
	answer.OS = m.contents.OS
	for _, p := range m.contents.Packages {
		answer.Packages = append(answer.Packages, clip(p.Name+" "+patchset.FullVersion(p), v1alpha1.MaxPackageBytes))
	}
	return answer
}
