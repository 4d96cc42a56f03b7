package chart

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

// refusal is the message of a template's fail.
type refusal string

func (r refusal) Error() string { return string(r) }

// functions are those of Helm's that the chart uses.
func functions(root *template.Template) template.FuncMap {
	return template.FuncMap{
		"include": func(name string, scope any) (string, error) { return execute(root, name, scope) },
		"fail":    func(message string) (string, error) { return "", refusal(message) },
		"default": func(fallback, value any) any {
			if set, _ := template.IsTrue(value); set {
				return value
			}
			return fallback
		},
		"quote": func(value any) string { return strconv.Quote(fmt.Sprint(value)) },
		"nindent": func(width int, text string) string {
			return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", width))
		},
		"replace":   func(old, with, text string) string { return strings.ReplaceAll(text, old, with) },
		"splitList": func(separator, text string) []string { return strings.Split(text, separator) },
		"list":      func(items ...any) []any { return items },
		"has":       func(item any, items []any) bool { return slices.Contains(items, item) },
		"dict": func(pairs ...any) Values {
			dict := Values{}
			for pair := range slices.Chunk(pairs, 2) {
				dict[fmt.Sprint(pair[0])] = pair[1]
			}
			return dict
		},
		"set": func(dict Values, key string, value any) Values {
			dict[key] = value
			return dict
		},
		"merge": merge,
		"toJson": func(value any) (string, error) {
			data, err := json.Marshal(value)
			return string(data), err
		},
		"toYaml": func(value any) (string, error) {
			data, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(data), "\n"), err
		},
		"fromYaml": func(text string) (dict Values, err error) {
			err = yaml.Unmarshal([]byte(text), &dict)
			return dict, err
		},
	}
}

// merge fills in what a dictionary lacks, at any depth.
func merge(into Values, sources ...Values) Values {
	for _, source := range sources {
		for key, value := range source {
			mine, isDict := into[key].(Values)
			if theirs, both := value.(Values); both && isDict {
				merge(mine, theirs)
			} else if _, present := into[key]; !present {
				into[key] = value
			}
		}
	}
	return into
}
