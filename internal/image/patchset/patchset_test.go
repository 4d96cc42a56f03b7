package patchset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func one(name, version string) *v1alpha1.PackageSet {
	return &v1alpha1.PackageSet{OS: "ubuntu-24.04", Packages: []v1alpha1.PackageVersion{{Name: name, Version: version}}}
}

func TestCheck(t *testing.T) {
	for _, good := range [][2]string{{"libstdc++6", "12.3.0-1ubuntu1~22.04"}, {"libc6:i386", "1:2.36-9+deb12u4"}, {"NetworkManager", "1.46^git1-8.el9_4"}} {
		if err := Check(one(good[0], good[1])); err != nil {
			t.Error(err)
		}
	}
	twice, large := one("a", "1"), one("a", "1")
	twice.Packages = append(twice.Packages, twice.Packages...)
	for i := range v1alpha1.MaxPackages {
		large.Packages = append(large.Packages, v1alpha1.PackageVersion{Name: fmt.Sprint("p", i), Version: "1"})
	}
	bad := []*v1alpha1.PackageSet{nil, {}, {OS: "a b"}, twice, large, one("a", "1-")}
	for _, word := range []string{"", "-y", "a b", "a\n", "./a", "a/b", "a*", "a=1", "$a", "a.deb", "a.rpm", "é", strings.Repeat("a", 129)} {
		bad = append(bad, one(word, "1"), one("a", word))
	}
	for _, set := range bad {
		if Check(set) == nil {
			t.Errorf("%.80v was accepted", set)
		}
	}
}

func TestExclusions(t *testing.T) {
	settings := v1alpha1.PatchSettings{Exclude: []string{"NVIDIA-*", "libc6"}}
	for name, want := range map[string]bool{"kubelet": true, "moby-engine": true, "moby-containerd": false, "nvidia-driver": true, "libc6:i386": true, "libc6-dev": false} {
		if refused := CheckResolved(one(name, "1"), settings) != nil; refused != want {
			t.Errorf("%s: refused is %v", name, refused)
		}
	}
	if settings.IncludeRuntime = true; Excluded(settings, "kubelet") || !Excluded(settings, "libc6") {
		t.Error("includeRuntime should lift the default exclusions, and no other")
	}
}

func TestCheckSettings(t *testing.T) {
	if err := CheckSettings(v1alpha1.PatchSettings{Proxy: "http://[::1]:3128", Mirror: "https://example.com/a-b/c", Exclude: []string{"*-dev"}}); err != nil {
		t.Error(err)
	}
	for _, bad := range []v1alpha1.PatchSettings{
		{Proxy: "http://me:secret@proxy"}, {Mirror: "http://a/?secret"}, {Mirror: "http://a b"}, {Mirror: "http://a\n"}, {Mirror: "file:///a"},
		{Exclude: []string{"-a"}}, {Exclude: []string{"a,b"}}, {Exclude: make([]string, maxPatterns+1)},
	} {
		if err := CheckSettings(bad); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestLevel(t *testing.T) {
	ab, ba := one("a", "1"), one("b", "1")
	ab.Packages, ba.Packages = append(ab.Packages, ba.Packages...), append(ba.Packages, ab.Packages...)
	if Level(ab) != Level(ba) || Level(one("a", "1")) == Level(one("a", "2")) {
		t.Error("a level should follow a set's contents, and not their order")
	}
}
