package chart

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	schemaerrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"
)

// maxValuesBytes keeps values within what an annotation can remember.
const maxValuesBytes = 128 << 10

// Values configure a chart.
type Values = map[string]any

// ReadValues reads a values file.
func ReadValues(r io.Reader) (Values, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxValuesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxValuesBytes {
		return nil, fmt.Errorf("it is larger than %d KiB", maxValuesBytes>>10)
	}
	var document any
	if err := yaml.UnmarshalStrict(data, &document); err != nil {
		return nil, err
	}
	if values, ok := document.(Values); ok {
		return values, nil
	} else if document != nil {
		return nil, errors.New("it is not a mapping of keys to values")
	}
	return Values{}, nil
}

// Set applies KEY.PATH=VALUE, where a backslash keeps a dot inside a key. The value is YAML, unless the schema
// wants text there, so that a tag of 1.10 stays as written. The value null goes back to the default.
func (c *Chart) Set(values Values, assignment string) error {
	path, text, ok := strings.Cut(assignment, "=")
	keys := strings.Split(strings.ReplaceAll(path, `\.`, "\x00"), ".")
	if !ok || slices.Contains(keys, "") {
		return errors.New("write KEY=VALUE, such as controller.replicas=1")
	}
	schema := c.schema
	for i := range keys {
		keys[i] = strings.ReplaceAll(keys[i], "\x00", ".")
		schema = property(schema, keys[i])
	}
	last := keys[len(keys)-1]
	for _, key := range keys[:len(keys)-1] {
		if _, ok := values[key].(Values); !ok {
			values[key] = Values{}
		}
		values = values[key].(Values)
	}
	if text == "null" {
		delete(values, last)
		return nil
	}
	var value any = text
	if !schema.Type.Contains("string") {
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			return err
		}
	}
	values[last] = value
	return nil
}

func property(schema spec.Schema, key string) spec.Schema {
	if others := schema.AdditionalProperties; others != nil && others.Schema != nil {
		return *others.Schema
	}
	return schema.Properties[key]
}

// overlay changes neither argument. As in Helm, a null removes a default.
func overlay(defaults, given Values) Values {
	values := maps.Clone(defaults)
	for key, value := range given {
		under, isDict := values[key].(Values)
		over, both := value.(Values)
		switch _, known := values[key]; {
		case value == nil && known:
			delete(values, key)
		case isDict && both:
			values[key] = overlay(under, over)
		default:
			values[key] = value
		}
	}
	return values
}

func (c *Chart) validate(values Values) error {
	var problems []string
	for _, err := range validate.NewSchemaValidator(&c.schema, nil, "", strfmt.Default).Validate(values).Errors {
		problem := strings.Replace(err.Error(), " in body", "", 1)
		if invalid, ok := errors.AsType[*schemaerrors.Validation](err); ok && invalid.Code() == schemaerrors.UnallowedPropertyCode {
			problem = c.unknown(invalid.Name, fmt.Sprint(invalid.Value))
		}
		problems = append(problems, strings.TrimPrefix(problem, "."))
	}
	if len(problems) == 0 {
		return nil
	}
	slices.Sort(problems)
	return fmt.Errorf("wrong values: %s", strings.Join(problems, "; "))
}

func (c *Chart) unknown(parent, key string) string {
	schema := c.schema
	for name := range strings.FieldsFuncSeq(parent, func(r rune) bool { return r == '.' }) {
		schema = property(schema, name)
	}
	return fmt.Sprintf("%s.%s is unknown: use one of %s", parent, key, strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
}
