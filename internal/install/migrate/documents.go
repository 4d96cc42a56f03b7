package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// MaxFileBytes bounds a file of Azure's resources.
const MaxFileBytes = 8 << 20

// Documents reads what az or the API printed, as JSON or YAML: one resource or a list, in UTF-8 or UTF-16.
func Documents(r io.Reader) ([]json.RawMessage, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > MaxFileBytes {
		return nil, errors.New("it is over the limit of 8 MiB: save one cluster with az aks show")
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data); err == nil && !json.Valid(data) {
		data, err = yaml.YAMLToJSON(data)
	}
	if data = bytes.TrimSpace(data); err != nil || len(data) == 0 || data[0] != '{' && data[0] != '[' {
		return nil, errors.New("it is empty, cut short, or not JSON or YAML in UTF-8 or in UTF-16 with a byte order mark: save it again with az and -o json")
	}
	var page struct{ Value []json.RawMessage }
	if data[0] == '[' {
		err = json.Unmarshal(data, &page.Value)
	} else if err = json.Unmarshal(data, &page); page.Value == nil {
		page.Value = []json.RawMessage{data}
	}
	if err != nil {
		return nil, fmt.Errorf("it is not what az prints: %w", err)
	}
	return page.Value, nil
}
