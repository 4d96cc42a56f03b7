package layers

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte("package p\n" + text)} }

func importing(dir, imported string) fstest.MapFS {
	return fstest.MapFS{dir + "/a.go": file(fmt.Sprintf("import _ %q", imported))}
}

func TestEachRuleCanFail(t *testing.T) {
	crowded := fstest.MapFS{}
	for i := range maxTopFolders + 1 {
		crowded[fmt.Sprintf("internal/f%d/sub/a.go", i)] = file("")
	}
	breaking := map[string][]fstest.MapFS{
		"internal has few folders at its top": {crowded},
		"pure code reads no clock": {
			{"internal/rollout/a.go": file(`import "time"; var now = time.Now`)},
			{"internal/policy/a_windows.go": file(`import m "k8s.io/apimachinery/pkg/apis/meta/v1"; var now = m.Now()`)},
		},
		"pure code does no I/O": {
			importing("internal/rollout/new/deep", "os/exec"),
			importing("internal/image", "net/http"),
			importing("internal/cluster", "k8s.io/client-go/rest"),
			importing("internal/provider", "github.com/Azure/azure-sdk-for-go/sdk/azcore"),
		},
		"pure code imports only pure code": {importing("internal/preflight", module+"internal/cluster/load")},
		"only wiring imports a provider": {
			importing("internal/controller/pool", module+"internal/provider/azure"),
			importing("internal/view", module+"internal/provider/azure/arm"),
		},
		"the referee shares no logic with what it judges": {importing("internal/sandbox/referee", module+"internal/rollout/pdb")},
	}
	for name, check := range rules() {
		if len(breaking[name]) == 0 {
			t.Errorf("%s: add an example that breaks it", name)
		}
		for i, tree := range breaking[name] {
			if len(check(readSources(t, tree))) == 0 {
				t.Errorf("%s: example %d went unnoticed", name, i)
			}
		}
	}
}

func TestTheCLIWouldBreakEachProgramsRule(t *testing.T) {
	cli := linked(t, "cmd/nodemolt")
	for program, isUnwanted := range unwanted() {
		if !slices.ContainsFunc(cli, isUnwanted) {
			t.Errorf("%s could link all of the CLI", program)
		}
	}
}
