package image

import (
	"fmt"
	"regexp"
	"strings"
)

const maxReferenceBytes = 512

// Reference names the image of a scale set, as Azure Compute's API does.
type Reference struct {
	ID               string `json:"id,omitempty"`
	CommunityGallery string `json:"communityGalleryImageId,omitempty"`
	SharedGallery    string `json:"sharedGalleryImageId,omitempty"`

	Publisher string `json:"publisher,omitempty"`
	Offer     string `json:"offer,omitempty"`
	SKU       string `json:"sku,omitempty"`
	Version   string `json:"version,omitempty"`
}

const (
	referenceName    = `[\pL\pN_.()-]+`
	referenceVersion = `(?:\d+\.\d+\.\d+|latest)`
	galleryImage     = referenceName + `/images/` + referenceName + `(?:/versions/` + referenceVersion + `)?`
)

var (
	ownImage = regexp.MustCompile(`(?i)^/subscriptions/` + referenceName + `/resourceGroups/` + referenceName +
		`/providers/Microsoft\.Compute/(?:galleries/` + galleryImage + `|images/` + referenceName + `)$`)
	foreignImage     = regexp.MustCompile(`(?i)^/(Community|Shared)Galleries/` + galleryImage + `$`)
	marketplaceImage = regexp.MustCompile(`(?i)^(?:` + referenceName + `:){3}` + referenceVersion + `$`)
	unversioned      = regexp.MustCompile(`(?i)(?:galleries/[^/]+/images/[^/]+|/versions/latest|:latest)$`)
)

// ParseReference reads a gallery or managed image's ID, or a marketplace URN. It need not be [Reference.Exact].
func ParseReference(text string) (Reference, error) {
	switch {
	case len(text) > maxReferenceBytes:
	case ownImage.MatchString(text):
		return Reference{ID: text}, nil
	case foreignImage.MatchString(text) && strings.EqualFold(text[:2], "/c"):
		return Reference{CommunityGallery: text}, nil
	case foreignImage.MatchString(text):
		return Reference{SharedGallery: text}, nil
	case marketplaceImage.MatchString(text):
		parts := strings.Split(text, ":")
		return Reference{Publisher: parts[0], Offer: parts[1], SKU: parts[2], Version: parts[3]}, nil
	}
	return Reference{}, fmt.Errorf("%.200q is not a scale set's image: give the resource ID of a gallery image version, or PUBLISHER:OFFER:SKU:VERSION", text)
}

// String returns what ParseReference reads, or "" for the zero Reference.
func (r Reference) String() string {
	if id := r.ID + r.CommunityGallery + r.SharedGallery; id != "" || r.Publisher == "" {
		return id
	}
	return strings.Join([]string{r.Publisher, r.Offer, r.SKU, r.Version}, ":")
}

// Exact reports whether the reference names one version, and not whichever is the latest.
func (r Reference) Exact() bool { return !unversioned.MatchString(r.String()) }

// At returns the image that the reference came to, given the version that Azure chose for it.
func (r Reference) At(version string) string {
	text := r.String()
	switch lower := strings.ToLower(text); {
	case version == "" || r.Exact():
		return text
	case strings.HasSuffix(lower, ":latest") || strings.HasSuffix(lower, "/versions/latest"):
		return text[:len(text)-len("latest")] + version
	}
	return text + "/versions/" + version
}

// IsReference tells a resource ID or a marketplace URN, well formed or not, from the ID of one of AKS's images.
func IsReference(id string) bool { return strings.Contains(id, "/") || strings.Count(id, ":") > 2 }
