package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

const (
	waiverExample   = "check=disruption-budget,object=shop/cart,expires=48h,reason=TEXT"
	maxWaiverReason = 256
)

// parseWaiver reads the value of --waive. The reason comes last, so it may contain commas.
func parseWaiver(text string, now time.Time) (v1alpha1.Waiver, error) {
	var w v1alpha1.Waiver
	for text != "" {
		key, rest, _ := strings.Cut(text, "=")
		value, next, _ := strings.Cut(rest, ",")
		value = strings.TrimSpace(value)
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "check":
			w.Check = value
		case "kind":
			w.Object.Kind = value
		case "object":
			w.Object.Namespace, w.Object.Name = "", value
			if namespace, name, ok := strings.Cut(value, "/"); ok {
				w.Object.Namespace, w.Object.Name = namespace, name
			}
		case "expires":
			expiry, err := parseExpiry(value, now)
			if err != nil {
				return w, err
			}
			w.Expires = metav1.NewTime(expiry.UTC().Truncate(time.Second))
		case "reason":
			w.Reason, next = strings.TrimSpace(rest), ""
		default:
			return w, fmt.Errorf("%q is not a part of a waiver: write it as %s", key, waiverExample)
		}
		text = next
	}
	switch {
	case w.Check == "" || w.Object.Name == "" || w.Expires.IsZero() || w.Reason == "":
		return w, errors.New("a waiver needs a check, an object, an expiry and, last, a reason: " + waiverExample)
	case strings.Contains(w.Object.Name, "/"):
		return w, errors.New("write the object as NAME or NAMESPACE/NAME, and its kind as kind=KIND")
	case utf8.RuneCountInString(w.Reason) > maxWaiverReason:
		return w, fmt.Errorf("shorten the reason to %d characters", maxWaiverReason)
	}
	return w, nil
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if d, err := parseDuration(text); err == nil && d >= time.Second {
		return now.Add(d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if expiry, err := time.Parse(layout, text); err == nil {
			if !expiry.After(now) {
				return expiry, fmt.Errorf("the expiry %s has passed: give a later one", text)
			}
			return expiry, nil
		}
	}
	return time.Time{}, errors.New("give the expiry as a length of time (48h), a date (2030-01-31) or a time in RFC 3339")
}
