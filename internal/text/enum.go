package text

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// An Enum is a type whose values run from 0 up, and have names.
type Enum interface {
	~uint8
	fmt.Stringer
}

// ReadEnum reads one of the values up to last from JSON, by its name or by its number.
func ReadEnum[T Enum](data []byte, into *T, last T) error {
	if string(data) == "null" {
		return nil
	}
	var name string
	if json.Unmarshal(data, &name) != nil {
		name = string(data)
	}
	for n := range int(last) + 1 {
		if name == T(n).String() || name == strconv.Itoa(n) {
			*into = T(n)
			return nil
		}
	}
	return fmt.Errorf("%+.40q is no %T", name, last)
}
