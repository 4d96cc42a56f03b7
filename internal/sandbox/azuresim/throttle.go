package azuresim

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// bucket is one row of Azure's published rate limits.
type bucket struct {
	key       string
	burst     int
	perSecond rate.Limit
}

// managerBucket is Resource Manager's limit, and the kind of request that its header names.
func managerBucket(r *request) (bucket, string) {
	switch r.method {
	case http.MethodGet:
		return bucket{"reads by " + r.caller, 250, 25}, "reads"
	case http.MethodDelete:
		return bucket{"deletes by " + r.caller, 200, 10}, "deletes"
	}
	return bucket{"writes by " + r.caller, 200, 10}, "writes"
}

// providerBucket is the limit of the resource provider behind Resource Manager, if it has one.
func providerBucket(r *request) (b bucket, limited bool) {
	resource := string(r.call) + " " + strings.ToLower(r.path)
	switch {
	case r.call == PutPool, r.call == PutCluster:
		return bucket{resource, 20, rate.Every(time.Minute)}, true
	case r.call == GetCluster, r.call == ListClusters && r.parameters["group"] != "":
		return bucket{resource, 60, 1}, true
	case r.call == ListClusters:
		return bucket{resource, 500, 1}, true
	case r.call == RestartInstance, r.call == ReimageInstance, r.call == PatchScaleSet:
		return bucket{resource, 12, rate.Every(15 * time.Second)}, true
	case r.call == UpgradeInstances, r.call == DeleteInstances:
		// Azure lists neither call. Its other actions on a whole scale set have only the subscription's limit.
		return bucket{"actions on scale sets", 1500, 500.0 / 60}, true
	case r.call == GetScaleSet, r.call == GetInstance:
		return bucket{resource, 36, rate.Every(5 * time.Second)}, true
	case r.provider() != aksProvider:
		return bucket{}, false
	case r.call == Poll:
		return bucket{"operation status", 200, 2}, true
	}
	return bucket{"other AKS calls", 60, 1}, true
}

func (s *Server) throttle(r *request) *Error {
	if s.options.Unthrottled {
		return nil
	}
	manager, kind := managerBucket(r)
	left, failure := s.take(manager, "SubscriptionRequestsThrottled")
	r.replyHeader.Set("x-ms-ratelimit-remaining-subscription-"+kind, strconv.Itoa(left))
	if b, limited := providerBucket(r); limited && failure == nil {
		code := "Throttled"
		if r.provider() == computeProvider {
			code = "TooManyRequests"
		}
		_, failure = s.take(b, code)
	}
	return failure
}

func (s *Server) take(b bucket, code string) (left int, failure *Error) {
	limiter := s.buckets[b.key]
	if limiter == nil {
		limiter = rate.NewLimiter(b.perSecond, b.burst)
		s.buckets[b.key] = limiter
	}
	now := s.now()
	if limiter.AllowN(now, 1) {
		return int(limiter.TokensAt(now)), nil
	}
	failure = armError(http.StatusTooManyRequests, code, "Too many requests: the limit for %s is used up.", b.key)
	failure.RetryAfter = time.Duration((1 - limiter.TokensAt(now)) / float64(b.perSecond) * float64(time.Second))
	return 0, failure
}
