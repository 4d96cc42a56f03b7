package azuresim

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Error is an error as Azure reports it, in a reply or in the status of an operation.
type Error struct {
	Code    string   `json:"code"`
	Subcode string   `json:"subcode,omitempty"`
	Message string   `json:"message"`
	Details []*Error `json:"details,omitempty"`

	// Status is the HTTP status. Default: 400.
	Status int `json:"-"`
	// RetryAfter is sent as a header, rounded up to seconds.
	RetryAfter time.Duration `json:"-"`
	// Bare sends the error without the {"error": ...} envelope, as AKS itself often does.
	Bare bool `json:"-"`
}

func (e *Error) Error() string {
	text := e.Code + ": " + e.Message
	for _, detail := range e.Details {
		text += " (" + detail.Error() + ")"
	}
	return text
}

// armError is an error from Resource Manager, which uses the envelope.
func armError(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func aksError(status int, code, format string, args ...any) *Error {
	err := armError(status, code, format, args...)
	err.Bare = true
	return err
}

func invalid(format string, args ...any) *Error {
	return aksError(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func notAllowed(format string, args ...any) *Error {
	return aksError(http.StatusBadRequest, "OperationNotAllowed", format, args...)
}

func notFound(kind, name string) *Error {
	return armError(http.StatusNotFound, "ResourceNotFound", "The %s '%s' was not found.", kind, name)
}

// reconcileFailed wraps an error from Compute or Network as AKS does.
func reconcileFailed(cause *Error) *Error {
	return &Error{Code: "ReconcileVMSSAgentPoolFailed", Message: "The agent pool could not be reconciled. See the details.", Details: []*Error{cause}}
}

func asError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return armError(http.StatusInternalServerError, "InternalOperationError", "%v", err)
}
