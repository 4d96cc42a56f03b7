package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/deploy"
)

// maxValuesBytes keeps values within what valuesAnnotation can store.
const maxValuesBytes = 128 << 10

// Values configure the chart.
type Values = map[string]any

// ReadValues reads a values file. Unlike Helm's reader, it refuses a key that is given twice.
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

// Set applies --set flags to the values, in Helm's syntax.
func Set(values Values, assignments ...string) error {
	schema, err := valuesSchema()
	if err != nil {
		return err
	}
	for _, assignment := range assignments {
		given := Values{}
		if err := cmp.Or(parseSet(assignment, given), parseSet(assignment, values)); err != nil {
			return fmt.Errorf("--set %s: %w: write KEY=VALUE, such as controller.replicas=1", assignment, err)
		}
		adjust(values, given, schema)
	}
	return nil
}

// parseSet also takes a list or a mapping in YAML or JSON, for which Helm needs --set-json.
func parseSet(assignment string, into Values) error {
	key, text, _ := strings.Cut(assignment, "=")
	if key == "" {
		return errors.New("there is no key")
	}
	if strings.HasPrefix(text, "[") || text == "{}" || strings.HasPrefix(text, "{") && strings.Contains(text, ":") {
		if data, err := yaml.YAMLToJSON([]byte(text)); err == nil {
			return strvals.ParseJSON(key+"="+string(data), into)
		}
	}
	return strvals.ParseInto(assignment, into)
}

// adjust departs from Helm for the keys just given: null restores the default, where Helm would remove it, and
// a number or a boolean is text where the schema wants text, as in image.tag=2.
func adjust(values, given Values, schema spec.Schema) {
	for key := range given {
		field, _ := property(schema, key)
		switch value := values[key].(type) {
		case nil:
			delete(values, key)
		case int64, bool:
			if field.Type.Contains("string") {
				values[key] = fmt.Sprint(value)
			}
		case Values:
			nested, _ := given[key].(Values)
			adjust(value, nested, field)
		}
	}
}

func valuesSchema() (schema spec.Schema, err error) {
	source, err := deploy.Chart()
	if err == nil {
		err = schema.UnmarshalJSON(source.Files["values.schema.json"])
	}
	return schema, err
}

func property(schema spec.Schema, key string) (field spec.Schema, allowed bool) {
	others := schema.AdditionalProperties
	if others != nil && others.Schema != nil {
		return *others.Schema, true
	}
	field, known := schema.Properties[key]
	return field, known || others == nil || others.Allows
}

// refuseUnknownKeys goes before Helm's validation, which does not say which keys there are.
func refuseUnknownKeys(values Values, schema spec.Schema, prefix string) (err error) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if field, allowed := property(schema, key); !allowed {
			known := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
			err = errors.Join(err, fmt.Errorf("%s%s is unknown: use one of %s", prefix, key, known))
		} else if nested, ok := values[key].(Values); ok {
			err = errors.Join(err, refuseUnknownKeys(nested, field, prefix+key+"."))
		}
	}
	return err
}
