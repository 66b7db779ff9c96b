package gen

import "pgregory.net/rapid"

// Pick draws one of the options.
func Pick[T any](t *rapid.T, label string, options ...T) T {
	return rapid.SampledFrom(options).Draw(t, label)
}
