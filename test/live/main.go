// Command live runs the provider's contract tests against the AKS cluster that its user names.
// It is a program and not a test, so that `go test ./...` can never reach a real cloud.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"github.com/spf13/pflag"

	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/azure/clienttest"
)

type settings struct {
	azure         azure.Flags
	pool, disrupt string
	interval      time.Duration
}

func parse(args []string) (*settings, error) {
	s := &settings{}
	flags := pflag.NewFlagSet("live", pflag.ContinueOnError)
	s.azure.Register(flags)
	flags.StringVar(&s.pool, "pool", "", "a healthy pool with at least one node")
	flags.StringVar(&s.disrupt, "disrupt-pool", "", "the pool's name again, to let the tests resize it, delete a node without a drain and upgrade its image")
	flags.DurationVar(&s.interval, "interval", 5*time.Second, "the least time between two looks at an operation")
	switch err := flags.Parse(args); {
	case err != nil:
		return nil, err
	case s.azure.Cluster == "" || s.pool == "" || flags.NArg() > 0:
		return nil, errors.New("name the cluster and a pool: --aks-cluster RESOURCE_ID --pool NAME")
	case s.disrupt != "" && s.disrupt != s.pool:
		return nil, fmt.Errorf("--disrupt-pool must repeat the name in --pool, %q", s.pool)
	}
	return s, s.azure.Validate()
}

func (s *settings) tests() []testing.InternalTest {
	subject := clienttest.Subject{
		Pool: s.pool, Interval: s.interval, Patience: 2 * time.Hour,
		Connect: func(t *testing.T) arm.PoolAPI {
			cloud, err := s.azure.New().Find(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			return cloud.PoolAPI
		},
	}
	return []testing.InternalTest{{Name: "Contract", F: func(t *testing.T) {
		if t.Run("read", func(t *testing.T) { clienttest.Read(t, subject) }) && s.disrupt != "" {
			t.Run("write", func(t *testing.T) { clienttest.Write(t, subject) })
		}
	}}}
}

func main() {
	s, err := parse(os.Args[1:])
	if err == nil {
		testing.Init()
		err = flag.CommandLine.Parse([]string{"-test.v"})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "live:", err)
		os.Exit(2)
	}
	testing.Main(regexp.MatchString, s.tests(), nil, nil)
}
