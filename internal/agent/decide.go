package agent

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

const (
	maxAttempts = 3
	// inhibitedDelays is how many retry delays pass between looks at a lock. Each look costs two writes.
	inhibitedDelays = 3
)

// fate is what became of one order to reboot.
type fate int

const (
	// unknown is for an order that was cut off, or that an earlier process may or may not have sent.
	unknown fate = iota
	underWay
	taken
	refused
	// inhibited is for an order that a lock blocked. It does not count as an attempt.
	inhibited
)

// attempt is what this process knows of the latest order. It dies with the process.
type attempt struct {
	request string
	number  int32
	fate    fate
	message string
	// since is when this process learned the fate. Waits count from it, so a step of the clock cannot shorten them.
	since time.Time
}

// situation is all that a decision depends on.
type situation struct {
	request *v1alpha1.RebootRequest
	stored  *v1alpha1.RebootStatus
	// reportedBootID was stored together with the status; bootID is the host's now.
	reportedBootID, bootID string
	latest                 attempt

	now                     time.Time
	resendGrace, retryDelay time.Duration
}

// decision is a status to store. Only once it is stored may latest be kept and the order be sent.
type decision struct {
	status *v1alpha1.RebootStatus
	latest attempt
	send   bool
}

func outstanding(status *v1alpha1.RebootStatus) bool {
	return status != nil && (status.State == v1alpha1.RebootAccepted || status.State == v1alpha1.RebootIssued)
}

// decide says what to do next about a reboot.
func decide(s situation) decision {
	switch {
	case s.request != nil && (s.stored == nil || s.stored.ID != s.request.ID):
		return s.answerNewRequest()
	case s.stored != nil && s.stored.State == v1alpha1.RebootInhibited:
		return s.followInhibited()
	case !outstanding(s.stored):
		return decision{status: s.stored, latest: s.latest}
	case s.reportedBootID != s.bootID || s.request != nil && s.request.BootID != s.bootID:
		return s.become(v1alpha1.RebootDone, "")
	case s.stored.State == v1alpha1.RebootIssued:
		return decision{status: s.stored, latest: s.latest}
	default:
		return s.followAccepted()
	}
}

func (s situation) answerNewRequest() decision {
	unanswered := decision{status: s.stored, latest: s.latest}
	s.stored = &v1alpha1.RebootStatus{ID: s.request.ID, Time: metav1.NewTime(s.now)}
	switch {
	case s.request.BootID != s.bootID:
		return s.become(v1alpha1.RebootDone, "the node is no longer on the boot that the request names")
	case s.latest.number > 0 && s.latest.request == s.request.ID:
		// The NodeState was made anew, and lost the record of an order that this process remembers.
		s.stored.Attempts = s.latest.number
		return s.followAccepted()
	case s.request.Expired(s.now):
		// Any answer would keep the controller from withdrawing the request, or renewing it.
		return unanswered
	default:
		return s.sendNext()
	}
}

// followInhibited has no order out, so the request is as good as new.
func (s situation) followInhibited() decision {
	switch {
	case s.request == nil:
		return decision{}
	case s.request.BootID != s.bootID:
		return s.become(v1alpha1.RebootDone, "")
	case s.request.Expired(s.now), s.now.Sub(s.latest.since) < inhibitedDelays*s.retryDelay:
		return decision{status: s.stored, latest: s.latest}
	}
	return s.sendNext()
}

func (s situation) followAccepted() decision {
	if s.latest.request != s.stored.ID || s.latest.number != s.stored.Attempts || s.latest.since.IsZero() {
		s.latest = attempt{request: s.stored.ID, number: s.stored.Attempts, fate: unknown, message: s.stored.Message, since: s.now}
	}
	last := s.stored.Attempts >= maxAttempts
	waited := s.now.Sub(s.latest.since)
	switch fate := s.latest.fate; {
	case fate == taken:
		return s.become(v1alpha1.RebootIssued, "")
	case fate == inhibited:
		held := s.become(v1alpha1.RebootInhibited, s.latest.message)
		held.status.Attempts--
		return held
	case fate == underWay,
		fate == unknown && waited < s.resendGrace,
		fate == refused && waited < s.retryDelay && !last && s.request != nil:
		return s.become(v1alpha1.RebootAccepted, s.latest.message)
	case s.request == nil:
		// The node may have been uncordoned, so it must not go down now.
		return s.become(v1alpha1.RebootFailed, "the request was withdrawn before the host took it")
	case s.request.Expired(s.now):
		return s.become(v1alpha1.RebootFailed, "the request expired before the host took it")
	case last && fate == refused:
		return s.become(v1alpha1.RebootFailed, fmt.Sprintf("gave up after %d attempts: %s", maxAttempts, s.latest.message))
	case last:
		return s.become(v1alpha1.RebootFailed, fmt.Sprintf("gave up after %d attempts: the last had no answer, and the node did not reboot", maxAttempts))
	default:
		return s.sendNext()
	}
}

func (s situation) sendNext() decision {
	number := s.stored.Attempts + 1
	return decision{
		status: &v1alpha1.RebootStatus{ID: s.stored.ID, State: v1alpha1.RebootAccepted, Time: metav1.NewTime(s.now), Attempts: number},
		latest: attempt{request: s.stored.ID, number: number, fate: underWay, since: s.now},
		send:   true,
	}
}

func (s situation) become(state v1alpha1.RebootState, message string) decision {
	status := *s.stored
	status.State, status.Message = state, clip(message, v1alpha1.MaxMessageBytes)
	return decision{status: &status, latest: s.latest}
}
