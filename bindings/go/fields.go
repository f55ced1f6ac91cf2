package glyd

// Which fields of a struct encoding/json reads, and under which names.

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field's Index is its whole path through embedded structs.
type field struct {
	reflect.StructField
	key     string
	options []string
	named   bool // by its tag
	// unsettable is behind, or is itself, an embedded pointer to an unexported struct, which
	// encoding/json cannot allocate.
	unsettable bool
}

// jsonFields lists them in the order in which they are declared.
func jsonFields(t reflect.Type) []field {
	var fields []field
	taken := map[string]bool{}
	opened := map[reflect.Type]bool{}
	for level := []field{{StructField: reflect.StructField{Type: t}}}; len(level) > 0; {
		var rivals map[string][]field
		rivals, level = openLevel(level, opened)
		for key, group := range rivals {
			// A name hides the same one at any greater depth, even if no field wins it.
			if taken[key] {
				continue
			}
			taken[key] = true
			if slices.ContainsFunc(group, func(f field) bool { return f.named }) {
				group = slices.DeleteFunc(group, func(f field) bool { return !f.named })
			}
			if len(group) == 1 {
				fields = append(fields, group[0])
			}
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return slices.Compare(a.Index, b.Index) })
	return fields
}

// openLevel returns the fields of the structs at one depth by name, and the structs that they embed.
func openLevel(level []field, opened map[reflect.Type]bool) (rivals map[string][]field, embedded []field) {
	rivals = map[string][]field{}
	copies := map[reflect.Type]int{}
	for _, parent := range level {
		copies[pointee(parent.Type)]++
	}
	for _, parent := range level {
		t := pointee(parent.Type)
		if opened[t] {
			continue
		}
		opened[t] = true
		for i := range t.NumField() {
			f := readTag(t.Field(i))
			f.Index = slices.Concat(parent.Index, f.Index)
			f.unsettable = parent.unsettable || (!f.IsExported() && f.Type.Kind() == reflect.Pointer)
			embedsStruct := f.Anonymous && pointee(f.Type).Kind() == reflect.Struct
			switch {
			case f.Tag.Get("json") == "-" || !(f.IsExported() || embedsStruct):
			case embedsStruct && !f.named:
				embedded = append(embedded, f)
			default:
				rivals[f.key] = append(rivals[f.key], slices.Repeat([]field{f}, copies[t])...)
			}
		}
	}
	return rivals, embedded
}

func readTag(declared reflect.StructField) field {
	parts := strings.Split(declared.Tag.Get("json"), ",")
	f := field{StructField: declared, key: declared.Name, options: parts[1:]}
	forbidden := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" !#$%&()*+-./:;<=>?@[]^_{|}~", r)
	}
	if parts[0] != "" && !strings.ContainsFunc(parts[0], forbidden) {
		f.key, f.named = parts[0], true
	}
	return f
}

func (f field) has(option string) bool { return slices.Contains(f.options, option) }

// quoted reports whether the option "string" applies to the field.
func (f field) quoted() bool {
	t := pointee(f.Type)
	zero := reflect.Zero(t)
	scalar := zero.CanInt() || zero.CanUint() || zero.CanFloat() || t.Kind() == reflect.Bool || t.Kind() == reflect.String
	return scalar && f.has("string")
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return t.Elem()
	}
	return t
}
