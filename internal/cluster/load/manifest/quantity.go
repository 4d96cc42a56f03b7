package manifest

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
)

var errQuantity = fmt.Errorf("a quantity is malformed, or has more than the limit of %d digits or of %d in its exponent", MaxQuantityDigits, MaxExponentDigits)

// checkQuantities refuses the likes of 1e999999999, which take hours to parse or compare. The same
// text is fine in a label, where it may be a commit hash. A trial on a copy with such numbers
// spoiled tells the two apart: only a quantity then fails to decode.
func checkQuantities(data []byte, into any) error {
	spoiled := spoilHugeNumbers(data)
	if spoiled == nil {
		return nil
	}
	err := json.Unmarshal(spoiled, reflect.New(reflect.TypeOf(into).Elem()).Interface())
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || err != nil && !stdjson.Valid(spoiled) {
		return errQuantity
	}
	return err
}

// spoilHugeNumbers returns a copy with an f in each number that is past the limits, or nil if there
// is none. An f is as valid in base64 or a \u escape as what it replaces.
func spoilHugeNumbers(data []byte) (spoiled []byte) {
	for end := 0; end < len(data); end++ {
		start := end
		for end < len(data) && '0' <= data[end] && data[end] <= '9' {
			end++
		}
		if digits := end - start; digits > MaxQuantityDigits || digits > MaxExponentDigits && isExponent(data[:start], data[end:]) {
			if spoiled == nil {
				spoiled = bytes.Clone(data)
			}
			spoiled[start] = 'f'
		}
	}
	return spoiled
}

// isExponent judges digits by what surrounds them. It passes over most of those in UIDs and hashes.
func isExponent(before, after []byte) bool {
	if len(after) > 0 && (after[0] == '-' || 'a' <= after[0] && after[0] <= 'z') {
		return false
	}
	before, found := bytes.CutSuffix(bytes.TrimRight(before, "+-"), []byte("e"))
	if !found {
		before, found = bytes.CutSuffix(before, []byte("E"))
	}
	before = bytes.TrimRight(before, "0123456789.+-")
	return found && len(before) > 0 && (before[len(before)-1] < 'a' || before[len(before)-1] > 'z')
}
