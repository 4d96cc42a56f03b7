package apilifecycle

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Release is a minor release of Kubernetes: 32 is 1.32. Zero is none.
type Release int

func (r Release) String() string { return "1." + strconv.Itoa(int(r)) }

var releasePattern = regexp.MustCompile(`^[vV]?1\.([1-9][0-9]{0,2})(\.[0-9]+([-+][0-9A-Za-z.+_-]+)?|\.x|\+)?$`)

// ParseRelease reads a version as people type it and as clusters report it:
// 1.32, v1.32, 1.32.4 or v1.32.4-eks-5d632ec.
func ParseRelease(version string) (Release, error) {
	match := releasePattern.FindStringSubmatch(strings.TrimSpace(version))
	if match == nil {
		return 0, fmt.Errorf("%q is not a Kubernetes version: write it like 1.32, v1.32 or 1.32.4", version)
	}
	minor, err := strconv.Atoi(match[1])
	return Release(minor), err
}
