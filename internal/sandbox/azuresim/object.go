package azuresim

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Object is a JSON object. Its methods take paths with dots, such as "upgradeSettings.maxSurge".
type Object map[string]any

// Get returns the value at path, or nil.
func (o Object) Get(path string) any {
	first, rest, nested := strings.Cut(path, ".")
	if !nested {
		return o[first]
	}
	return asObject(o[first]).Get(rest)
}

// Set stores a value at path, creating the objects on the way. Nil removes the field.
func (o Object) Set(path string, value any) {
	first, rest, nested := strings.Cut(path, ".")
	switch {
	case nested:
		if asObject(o[first]) == nil {
			o[first] = map[string]any{}
		}
		asObject(o[first]).Set(rest, value)
	case value == nil:
		delete(o, first)
	default:
		o[first] = value
	}
}

// Text returns the string at path, or "".
func (o Object) Text(path string) string {
	text, _ := o.Get(path).(string)
	return text
}

// Int returns the number at path, or 0.
func (o Object) Int(path string) int {
	switch number := o.Get(path).(type) {
	case int:
		return number
	case float64:
		return int(number)
	}
	return 0
}

// Bool reports whether the value at path is true.
func (o Object) Bool(path string) bool { return o.Get(path) == true }

func (o Object) child(path string) Object { return asObject(o.Get(path)) }

func (o Object) setDefault(path string, value any) {
	if current := o.Get(path); current == nil || current == "" {
		o.Set(path, value)
	}
}

// clone copies deeply, and leaves only the types that decoded JSON has.
func (o Object) clone() Object {
	copied := Object{}
	if o != nil {
		if err := o.decode(&copied); err != nil {
			panic("azure: an Object holds a value that is not JSON: " + err.Error())
		}
	}
	return copied
}

func (o Object) decode(into any) error {
	encoded, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func asObject(value any) Object {
	switch object := value.(type) {
	case Object:
		return object
	case map[string]any:
		return object
	}
	return nil
}

// changedFields names the top-level fields that differ between two clones.
func changedFields(before, after Object) []string {
	both := maps.Clone(after)
	maps.Copy(both, before)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(field string) bool {
		return reflect.DeepEqual(before[field], after[field])
	})
}
