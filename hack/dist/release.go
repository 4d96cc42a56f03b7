package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/deploy"
)

type object = map[string]any

type compiler func(program string, p platform) ([]byte, error)

type release struct {
	chart     *deploy.ChartSource
	license   []byte
	url       string
	platforms []platform
	// images are empty until assemble has run.
	images []*image
}

func newRelease(platformList, url string, license []byte) (release, error) {
	platforms, err := parsePlatforms(platformList)
	if err != nil {
		return release{}, err
	}
	chart, err := deploy.Chart()
	if err != nil {
		return release{}, err
	}
	r := release{chart: chart, license: license, url: url, platforms: platforms}
	if slices.ContainsFunc(platforms, platform.hasImages) {
		r.images = newImages(chart.AppVersion)
	}
	return r, nil
}

// assemble returns every file of the release.
func (r release) assemble(compile compiler) ([]file, error) {
	version := r.chart.AppVersion
	var files []file
	var downloads []object
	for _, p := range r.platforms {
		program, err := compile("nodemolt", p)
		if err != nil {
			return nil, err
		}
		archive, plugin, err := r.commandLine(p, program)
		if err != nil {
			return nil, err
		}
		files = append(files, archive)
		downloads = append(downloads, object{
			"selector": object{"matchLabels": object{"os": p.OS, "arch": p.Architecture}}, "bin": plugin,
			"uri": strings.TrimSuffix(r.url, "/") + "/" + version + "/" + archive.name, "sha256": checksum(archive.data),
			"files": []object{{"from": plugin, "to": "."}, {"from": "LICENSE", "to": "."}},
		})
	}
	for _, i := range r.images {
		archive, err := r.buildImage(i, compile)
		if err != nil {
			return nil, err
		}
		files = append(files, archive)
	}
	packaged, err := r.packagedChart()
	if err != nil {
		return nil, err
	}
	krew, err := r.krewManifest(downloads)
	return withChecksums(append(files, packaged, krew)), err
}

func (r release) buildImage(i *image, compile compiler) (file, error) {
	for _, p := range r.platforms {
		if !p.hasImages() {
			continue
		}
		program, err := compile(i.program, p)
		if err != nil {
			return file{}, err
		}
		if err := i.add(p, slices.Concat(i.base, r.contents(i.program, program))); err != nil {
			return file{}, err
		}
	}
	data, err := i.archive()
	return file{name: fmt.Sprintf("%s_%s_image.tar", i.name, i.version), data: data}, err
}

func (r release) contents(name string, program []byte) []file {
	return []file{{name: name, data: program, executable: true}, {name: "LICENSE", data: r.license}}
}

// commandLine packs the program under both its names, as copies, since krew refuses links.
func (r release) commandLine(p platform, program []byte) (archive file, plugin string, err error) {
	pack, extension, suffix := tarGzipOf, ".tar.gz", ""
	extras := []file{{name: "kubectl_complete-nodemolt", data: []byte("#!/bin/sh\nexec kubectl-nodemolt __complete \"$@\"\n"), executable: true}}
	if p.OS == "windows" {
		pack, extension, suffix, extras = zipOf, ".zip", ".exe", nil
	}
	plugin = "kubectl-nodemolt" + suffix
	archive.name = fmt.Sprintf("nodemolt_%s_%s_%s%s", r.chart.AppVersion, p.OS, p.Architecture, extension)
	archive.data, err = pack(slices.Concat(r.contents("nodemolt"+suffix, program), []file{{name: plugin, data: program, executable: true}}, extras))
	return archive, plugin, err
}

func (r release) packagedChart() (file, error) {
	var files []file
	for _, name := range slices.Sorted(maps.Keys(r.chart.Files)) {
		files = append(files, file{name: r.chart.Name + "/" + name, data: r.chart.Files[name]})
	}
	data, err := tarGzipOf(files)
	return file{name: r.chart.Name + "-" + r.chart.Version + ".tgz", data: data}, err
}

func (r release) krewManifest(downloads []object) (file, error) {
	data, err := yaml.Marshal(object{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin", "metadata": object{"name": "nodemolt"},
		"spec": object{
			"version": r.chart.AppVersion, "homepage": "https://" + module, "platforms": downloads,
			"shortDescription": "Restart, patch and replace nodes safely",
			"description":      "Tells you whether a rollout of nodes will work and how long it will take,\nthen carries it out within every PodDisruptionBudget.\n",
		},
	})
	return file{name: "krew-nodemolt.yaml", data: data}, err
}

func withChecksums(files []file) []file {
	var sums []byte
	for _, f := range files {
		sums = fmt.Appendf(sums, "%s  %s\n", checksum(f.data), f.name)
	}
	return append(files, file{name: "checksums.txt", data: sums})
}
