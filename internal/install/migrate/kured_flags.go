package migrate

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// settings contains the values of kured's flags, each in the order given. Reading a flag uses it up.
type settings map[string][]string

func isSwitch(name string) bool {
	return slices.Contains([]string{"force-reboot", "alert-filter-match-only", "alert-firing-only", "annotate-nodes"}, name)
}

var flagWord = regexp.MustCompile(`^--?[A-Za-z][A-Za-z0-9_-]*(=|$)`)

var reference = regexp.MustCompile(`\$\(([A-Za-z_][A-Za-z0-9_.-]*)\)`)

// readSettings applies the environment after the command line, as kured does. unread names the
// flags whose values are kept in a Secret or a ConfigMap.
func (k *kured) readSettings() (unread []string, err error) {
	c, s := k.container, settings{}
	words := c.Args
	if len(c.Command) > 0 {
		if path.Base(c.Command[0]) != "kured" {
			return nil, errors.New("the container starts kured through another program, so its flags cannot be told: put them in args")
		}
		words = slices.Concat(c.Command[1:], c.Args)
	}
	literal := map[string]string{}
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			literal[v.Name] = v.Value
		}
	}
	k.settings = s
	hidden := map[string]bool{}
	add := func(name, value string) {
		s[name] = append(s[name], reference.ReplaceAllStringFunc(value, func(text string) string {
			known, found := literal[text[2:len(text)-1]]
			hidden[name] = hidden[name] || !found
			return known
		}))
	}
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		if !flagWord.MatchString(words[i]) {
			// It is not quoted, since it may be a secret.
			k.lose("argument %d is not a flag, and was not read: see whether it was meant as one", i+1)
			continue
		}
		if !strings.HasPrefix(words[i], "--") {
			k.lose("-%.64s has one dash, and was read as if it had two: check that kured did the same", name)
		}
		switch {
		case joined:
		case isSwitch(name):
			value = "true"
		case i+1 < len(words) && !flagWord.MatchString(words[i+1]):
			i++
			value = words[i]
		}
		add(name, value)
	}
	for _, v := range c.Env {
		suffix, ours := strings.CutPrefix(v.Name, "KURED_")
		switch name := strings.ToLower(strings.ReplaceAll(suffix, "_", "-")); {
		case !ours || name == "blocking-pod-selector" || v.ValueFrom == nil && v.Value == "":
		case v.ValueFrom != nil:
			hidden[name] = true
		default:
			add(name, v.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(hidden)) {
		if hidden[name] {
			unread = append(unread, name)
			delete(s, name)
		}
	}
	return unread, nil
}

func (s settings) all(name string) []string {
	values := s[name]
	delete(s, name)
	return values
}

func (s settings) last(name, fallback string) string {
	if values := s.all(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}

func (s settings) on(name string) (bool, error) {
	text := s.last(name, "false")
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, badFlag(name, text, "true or false")
	}
	return on, nil
}

func badFlag(name, value, want string) error {
	return fmt.Errorf("kured's --%s is %.40q, which is not %s: correct it, and import again", name, value, want)
}
