package raftconf

// raft 3.7 turned the scalar fields of its messages into pointers. These
// helpers take either, so that one source serves 3.6 and 3.7.

// get reads a field of type T or *T.
func get[T any](field any) (value T) {
	switch f := field.(type) {
	case *T:
		if f != nil {
			return *f
		}
	case T:
		return f
	}
	return value
}

// set writes a field of type T or *T, given its address.
func set[T any](field any, value T) {
	switch f := field.(type) {
	case *T:
		*f = value
	case **T:
		*f = &value
	}
}
