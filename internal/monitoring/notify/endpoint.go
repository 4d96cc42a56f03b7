package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxURLBytes   = 8 << 10
	sendTimeout   = 10 * time.Second
	maxRetryAfter = time.Minute
)

// Endpoint is a webhook. Its URL is a secret, so it is kept in a file and no error contains any part of it.
type Endpoint struct {
	Format Format
	File   string
	// Count, if set, is told how each notification ended.
	Count func(delivered bool)
}

// ParseEndpoint reads FORMAT=FILE, and checks that the file contains a URL.
func ParseEndpoint(text string) (Endpoint, error) {
	name, file, _ := strings.Cut(text, "=")
	e := Endpoint{Format: Format(strings.ToLower(strings.TrimSpace(name))), File: file}
	switch {
	case strings.Contains(text, "://"):
		return Endpoint{}, errors.New("a webhook's URL is a secret: put it in a file, such as a mounted Secret, and give FORMAT=FILE")
	case e.Format != Slack && e.Format != Teams && e.Format != JSON || file == "":
		return Endpoint{}, errors.New("give slack=FILE, teams=FILE or json=FILE, where FILE contains the webhook's URL")
	}
	_, err := e.address()
	return e, err
}

// address reads the file each time, so that a rotated Secret needs no restart.
func (e Endpoint) address() (string, error) {
	file, err := os.Open(e.File)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		// What was given for a file may be a URL without its scheme.
		return "", fmt.Errorf("cannot open the file with the %s webhook's URL: %w", e.Format, cause.Err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxURLBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the %s webhook's URL: %w", e.Format, err)
	}
	text := strings.TrimSpace(string(data))
	parsed, err := url.Parse(text)
	if err != nil || len(data) > maxURLBytes || strings.ContainsAny(text, " \t") || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", fmt.Errorf("%s must contain one https or http URL of at most 8 KiB, and nothing else", e.File)
	}
	return text, nil
}

// refusal is a failed attempt.
type refusal struct {
	cause string
	// lasting means that another attempt would fail too.
	lasting    bool
	retryAfter time.Duration
}

func (e Endpoint) post(ctx context.Context, client *http.Client, body []byte) *refusal {
	address, err := e.address()
	if err != nil {
		return &refusal{cause: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return &refusal{cause: "its URL is not valid", lasting: true}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "nodemolt")
	response, err := client.Do(request)
	if err != nil {
		return &refusal{cause: describe(err)}
	}
	// The body is not read: an endpoint may echo its URL.
	_ = response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &refusal{
		cause:      fmt.Sprintf("it answered %d %s", status, http.StatusText(status)),
		lasting:    status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout,
		retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter),
	}
}

// describe uses words of its own, since Go's errors quote the URL and the host.
func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in " + sendTimeout.String()
	}
	return "the connection was refused or lost"
}
