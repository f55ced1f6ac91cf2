package glyd

// #include <glyd.h>
import "C"

// Facts is a snapshot of read-only values, under the keys that glyd.h lists. Each value is an
// int64, a float64 or a string.
type Facts map[string]any

// Int returns the fact at key, or 0 if there is none of that type.
func (f Facts) Int(key string) int64 {
	value, _ := f[key].(int64)
	return value
}

// Float returns the fact at key, or 0 if there is none of that type.
func (f Facts) Float(key string) float64 {
	value, _ := f[key].(float64)
	return value
}

// Text returns the fact at key, or "" if there is none of that type.
func (f Facts) Text(key string) string {
	value, _ := f[key].(string)
	return value
}

// CPUReason returns the fact "cpu_reason", of a model or of the system.
func (f Facts) CPUReason() CPUReason { return CPUReason(f.Int("cpu_reason")) }

// takeFacts copies and frees the result of a call, unless that failed with err.
func takeFacts(facts *C.glyd_facts, err error) (Facts, error) {
	if err != nil {
		return nil, err
	}
	defer C.glyd_facts_free(facts)
	return copyFacts(facts)
}

func copyFacts(facts *C.glyd_facts) (Facts, error) {
	copied := Facts{}
	for index := C.size_t(0); ; index++ {
		var kind C.int32_t
		key := C.glyd_facts_key(facts, index, &kind)
		if key == nil {
			return copied, nil
		}
		var err error
		switch kind {
		case C.GLYD_TYPE_INT:
			var value C.int64_t
			err = check(C.glyd_facts_int(facts, key, &value))
			copied[C.GoString(key)] = int64(value)
		case C.GLYD_TYPE_FLOAT:
			var value C.double
			err = check(C.glyd_facts_float(facts, key, &value))
			copied[C.GoString(key)] = float64(value)
		case C.GLYD_TYPE_TEXT:
			var value *C.char
			err = check(C.glyd_facts_text(facts, key, &value))
			copied[C.GoString(key)] = C.GoString(value)
		}
		if err != nil {
			return nil, err
		}
	}
}
