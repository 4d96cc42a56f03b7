package azuresim

import (
	"net/http"
	"slices"
	"strings"
)

// GalleryImage returns the ID of a version in the subscription's gallery. With no version it names the latest.
func GalleryImage(definition, version string) string {
	id := groupID("images") + "/providers/" + computeProvider + "/galleries/nodes/images/" + definition
	if version == "" {
		return id
	}
	return id + "/versions/" + version
}

// PublishVersion makes a gallery or marketplace image version exist, as the latest of its line.
// Scale sets that follow that line with automatic OS upgrades start to reimage their machines.
func (s *Server) PublishVersion(id string) {
	defer s.lock()()
	if s.resolve(id) != "" {
		return
	}
	s.own.versions = append(s.own.versions, id)
	for _, v := range s.own.sets {
		if v.automaticOSUpgrade && namesLatest(v.image) && s.resolve(v.image) == id {
			v.begin(&request{route: route{call: Background}, caller: ByOutside}, func(op *operation) error { return v.roll(op, rollingBatch) }, nil)
		}
	}
}

func namesLatest(image string) bool {
	image = strings.ToLower(image)
	return strings.HasSuffix(image, "latest") || strings.Contains(image, "galleries/") && !strings.Contains(image, "/versions/")
}

// resolve returns the published version that an image names, or "".
func (s *Server) resolve(image string) string {
	line := strings.TrimSuffix(strings.ToLower(image), "latest")
	if !strings.HasSuffix(line, ":") && !strings.HasSuffix(line, "/") {
		line += "/"
	}
	for _, version := range slices.Backward(s.own.versions) {
		if strings.EqualFold(version, image) || namesLatest(image) && strings.HasPrefix(strings.ToLower(version), line) {
			return version
		}
	}
	return ""
}

func referenceTo(image string) Object {
	lower := strings.ToLower(image)
	switch parts := strings.Split(image, ":"); {
	case len(parts) == 4:
		return Object{"publisher": parts[0], "offer": parts[1], "sku": parts[2], "version": parts[3]}
	case strings.HasPrefix(lower, "/communitygalleries/"):
		return Object{"communityGalleryImageId": image}
	case strings.HasPrefix(lower, "/sharedgalleries/"):
		return Object{"sharedGalleryImageId": image}
	}
	return Object{"id": image}
}

// patchedImage merges a PATCH's image reference into the model's. The source cannot change its kind.
func (v *ScaleSet) patchedImage(patch Object) (string, *Error) {
	reference := referenceTo(v.image)
	for field, value := range patch {
		if _, sameKind := reference[field]; !sameKind {
			return "", armError(http.StatusConflict, "PropertyChangeNotAllowed", "Changing property 'imageReference.%s' is not allowed.", field)
		}
		reference[field] = value
	}
	image, missing := reference.Text("id")+reference.Text("communityGalleryImageId")+reference.Text("sharedGalleryImageId"), "GalleryImageNotFound"
	if image == "" {
		image = strings.Join([]string{reference.Text("publisher"), reference.Text("offer"), reference.Text("sku"), reference.Text("version")}, ":")
		missing = "PlatformImageNotFound"
	}
	if v.server.resolve(image) == "" {
		return "", armError(http.StatusNotFound, missing, "The image '%s' is not available in %s.", image, ownLocation)
	}
	return image, nil
}
