package phrase

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var (
	urlInText = regexp.MustCompile(`://[^\s"]+`)
	redacted  = regexp.MustCompile(`^/redacted-[0-9a-f]{6}$`)
)

// RedactURL keeps a URL's scheme and host, since the rest may contain a token. A digest tells one path from another.
func RedactURL(url string) string {
	scheme, host, found := strings.Cut(url, "://")
	if !found {
		return url
	}
	var path string
	if at := strings.IndexAny(host, "/?#"); at >= 0 {
		host, path = host[:at], host[at:]
	}
	if path != "" && path != "/" && !redacted.MatchString(path) {
		digest := sha256.Sum256([]byte(path))
		path = fmt.Sprintf("/redacted-%x", digest[:3])
	}
	return scheme + "://" + host[strings.LastIndex(host, "@")+1:] + path
}

// RedactURLs is RedactURL for each URL in a text.
func RedactURLs(text string) string { return urlInText.ReplaceAllStringFunc(text, RedactURL) }
