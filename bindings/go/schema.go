package glyd

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A Schemer is a type that gives its own JSON Schema. A type with an UnmarshalJSON or UnmarshalText
// method needs to, since [SchemaFor] cannot know what that method accepts.
type Schemer interface {
	// JSONSchema is called on the zero value.
	JSONSchema() string
}

// SchemaFor returns the JSON Schema of what encoding/json reads into a T.
//
// A field is required unless its tag has omitempty or omitzero, and a pointer may be null. The tag
// `description:"..."` explains a tool's argument to the model. The tag `enum:"red,green"` lists the
// values of a field that is read from a string, or from a list of them. A type that cannot be
// described fails with [ErrUnsupported], and the message names the field.
func SchemaFor[T any]() (string, error) {
	d := describer{root: pointee(reflect.TypeFor[T]()), shared: map[reflect.Type]string{}}
	// The first pass finds the types that occur more than once, and the second refers to them.
	var root *schema
	for range 2 {
		d.seen, d.definitions = map[reflect.Type]bool{}, map[string]*schema{}
		var err error
		if root, err = d.describe(d.root, d.root.String(), nil); err != nil {
			return "", err
		}
	}
	if root.own != nil {
		return string(root.own), nil
	}
	root.Definitions = d.definitions
	text, err := encode(root)
	return string(text), err
}

type schema struct {
	Description          string             `json:"description,omitempty"`
	Ref                  string             `json:"$ref,omitempty"`
	Type                 string             `json:"type,omitempty"`
	Format               string             `json:"format,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Minimum              float64            `json:"minimum,omitempty"`
	Maximum              float64            `json:"maximum,omitempty"`
	AnyOf                []*schema          `json:"anyOf,omitempty"`
	AllOf                []json.RawMessage  `json:"allOf,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	MinItems             *int               `json:"minItems,omitempty"`
	MaxItems             *int               `json:"maxItems,omitempty"`
	Properties           json.RawMessage    `json:"properties,omitempty"` // a map would lose their order
	Required             []string           `json:"required,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	AdditionalProperties any                `json:"additionalProperties,omitempty"`
	Definitions          map[string]*schema `json:"$defs,omitempty"`

	own json.RawMessage // a Schemer's
}

type describer struct {
	root        reflect.Type
	seen        map[reflect.Type]bool
	shared      map[reflect.Type]string // their names in definitions
	definitions map[string]*schema
}

// describe takes the place of t for errors, and the values that its field's enum tag lists.
func (d *describer) describe(t reflect.Type, place string, enum []string) (*schema, error) {
	if s, err := describeSpecial(t, place, enum); s != nil || err != nil {
		if err == nil && t != d.root && bytes.Contains(s.own, []byte(`"$ref"`)) {
			return nil, refuse(t, place, `a "$ref" in its JSONSchema would mean something else inside another schema`)
		}
		return s, err
	}
	switch {
	case t.Kind() == reflect.Struct && enum == nil:
	case !hasElement(t):
		return describeScalar(t, place, enum)
	case t.Name() == "" || enum != nil:
		return d.describeComposite(t, place, enum)
	}
	// It is a struct or has a name, so it may contain itself.
	if d.seen[t] && t == d.root {
		return &schema{Ref: "#"}, nil
	}
	if !d.seen[t] {
		d.seen[t] = true
		s, err := d.describeComposite(t, place, nil)
		if err != nil || d.shared[t] == "" {
			return s, err
		}
		d.definitions[d.shared[t]] = s
	} else if d.shared[t] == "" {
		d.shared[t] = "Type" + strconv.Itoa(len(d.shared)+1)
	}
	return &schema{Ref: "#/$defs/" + d.shared[t]}, nil
}

func (d *describer) describeComposite(t reflect.Type, place string, enum []string) (*schema, error) {
	if t.Kind() == reflect.Struct {
		return d.describeStruct(t, place)
	}
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !describesItself(t.Elem()) && enum == nil {
		return &schema{Type: "string", Pattern: "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}, nil
	}
	if enum != nil && holdsOnlyItself(t) {
		return nil, refuse(t, place, "the tag enum is only for strings")
	}
	element, err := d.describe(t.Elem(), place, enum)
	if err != nil {
		return nil, err
	}
	switch t.Kind() {
	case reflect.Pointer:
		return nullable(element), nil
	case reflect.Slice:
		return &schema{Type: "array", Items: element}, nil
	case reflect.Array:
		size := t.Len()
		return &schema{Type: "array", Items: element, MinItems: &size, MaxItems: &size}, nil
	}
	keys, err := describeKeys(t.Key(), place)
	return &schema{Type: "object", PropertyNames: keys, AdditionalProperties: element}, err
}

func (d *describer) describeStruct(t reflect.Type, place string) (*schema, error) {
	object := &schema{Type: "object", AdditionalProperties: false}
	var members []string
	for _, f := range jsonFields(t) {
		s, err := d.describeField(f, place+"."+f.Name)
		if err != nil {
			return nil, err
		}
		s.Description = f.Tag.Get("description")
		member, err := encode(map[string]*schema{f.key: s})
		if err != nil {
			return nil, err
		}
		members = append(members, string(member[1:len(member)-1]))
		if !f.has("omitempty") && !f.has("omitzero") {
			object.Required = append(object.Required, f.key)
		}
	}
	// Such a value would come back as zero, whatever the model was asked.
	if len(members) == 0 && t.NumField() > 0 {
		return nil, refuse(t, place, "encoding/json would set none of its fields; are they exported?")
	}
	object.Properties = json.RawMessage("{" + strings.Join(members, ",") + "}")
	return object, nil
}

func (d *describer) describeField(f field, place string) (*schema, error) {
	var enum []string
	if values, found := f.Tag.Lookup("enum"); found {
		for _, value := range strings.Split(values, ",") {
			enum = append(enum, strings.TrimSpace(value))
		}
	}
	if f.unsettable {
		return nil, refuse(f.Type, place, "encoding/json cannot set an embedded pointer to an unexported struct")
	}
	if !f.quoted() {
		return d.describe(f.Type, place, enum)
	}
	t := pointee(f.Type)
	s := describeQuoted(t)
	if s == nil || enum != nil || describesItself(t) {
		return nil, refuse(t, place, `the option "string" is supported only on a plain number or bool`)
	}
	if t != f.Type {
		s = nullable(s)
	}
	return s, nil
}

// describeSpecial returns nil for a type that is read as its kind is.
func describeSpecial(t reflect.Type, place string, enum []string) (*schema, error) {
	switch {
	case enum != nil && has[encoding.TextUnmarshaler](t) && !has[json.Unmarshaler](t):
		return &schema{Type: "string", Enum: enum}, nil
	case enum != nil && describesItself(t):
		return nil, refuse(t, place, "the tag enum is only for strings")
	case has[Schemer](t):
		own := json.RawMessage(reflect.New(t).Interface().(Schemer).JSONSchema())
		if !json.Valid(own) {
			return nil, refuse(t, place, "its JSONSchema is not JSON")
		}
		return &schema{AllOf: []json.RawMessage{own}, own: own}, nil
	case t == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}, nil
	case t == reflect.TypeFor[json.Number]():
		return &schema{Type: "number"}, nil
	case t == reflect.TypeFor[json.RawMessage]():
		return &schema{}, nil
	case describesItself(t):
		return nil, refuse(t, place, "it has a method to unmarshal it, but no method JSONSchema")
	}
	return nil, nil
}

func describeScalar(t reflect.Type, place string, enum []string) (*schema, error) {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &schema{Type: "string", Enum: enum}, nil
	case enum != nil:
		return nil, refuse(t, place, "the tag enum is only for strings")
	case t.Kind() == reflect.Bool:
		return &schema{Type: "boolean"}, nil
	case zero.CanInt():
		return &schema{Type: "integer", Format: "int" + strconv.Itoa(t.Bits())}, nil
	case zero.CanUint():
		return &schema{Type: "integer", Format: "uint" + strconv.Itoa(t.Bits())}, nil
	case t.Kind() == reflect.Float32:
		return &schema{Type: "number", Minimum: -3.4e38, Maximum: 3.4e38}, nil
	case t.Kind() == reflect.Float64:
		return &schema{Type: "number"}, nil
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return &schema{}, nil
	}
	return nil, refuse(t, place, "encoding/json cannot read it")
}

// describeKeys returns nil if any string will do.
func describeKeys(t reflect.Type, place string) (*schema, error) {
	switch zero := reflect.Zero(t); {
	case has[encoding.TextUnmarshaler](t) && has[Schemer](t):
		return describeSpecial(t, place, nil)
	case describesItself(t):
	case t.Kind() == reflect.String:
		return nil, nil
	case zero.CanInt() || zero.CanUint():
		return describeQuoted(t), nil
	}
	return nil, refuse(t, place, "a map's key must be a plain string or integer, or have UnmarshalText and JSONSchema")
}

// describeQuoted is for a number or a bool inside a string. It returns nil for any other type.
func describeQuoted(t reflect.Type) *schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return &schema{Type: "string", Enum: []string{"true", "false"}}
	case zero.CanInt():
		least := uint64(1) << (t.Bits() - 1)
		return &schema{Type: "string", Pattern: fmt.Sprintf("^(0|-%d|-?(%s))$", least, upTo(least-1))}
	case zero.CanUint():
		return &schema{Type: "string", Pattern: fmt.Sprintf("^(0|%s)$", upTo(math.MaxUint64>>(64-t.Bits())))}
	case zero.CanFloat():
		return &schema{Type: "string", Pattern: `^-?(0|[1-9][0-9]{0,37})(\.[0-9]{1,40})?$`}
	}
	return nil
}

// upTo returns a pattern for the numbers from 1 to most, which has at least two digits.
func upTo(most uint64) string {
	digits := strconv.FormatUint(most, 10)
	choices := []string{digits, fmt.Sprintf("[1-9][0-9]{0,%d}", len(digits)-2)}
	for i, lowest := 0, byte('1'); i < len(digits); i, lowest = i+1, '0' {
		if digits[i] > lowest {
			choices = append(choices, fmt.Sprintf("%s[%c-%c][0-9]{%d}", digits[:i], lowest, digits[i]-1, len(digits)-i-1))
		}
	}
	return strings.Join(choices, "|")
}

func nullable(s *schema) *schema { return &schema{AnyOf: []*schema{s, {Type: "null"}}} }

func hasElement(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map
}

// holdsOnlyItself is true of a type such as `type Tree []Tree`.
func holdsOnlyItself(t reflect.Type) bool {
	for seen := map[reflect.Type]bool{}; !seen[t]; t = t.Elem() {
		if !hasElement(t) {
			return false
		}
		seen[t] = true
	}
	return true
}

func has[Method any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Method]())
}

func describesItself(t reflect.Type) bool {
	return has[Schemer](t) || has[json.Unmarshaler](t) || has[encoding.TextUnmarshaler](t) || t == reflect.TypeFor[json.Number]()
}

func refuse(t reflect.Type, place, reason string) error {
	return &Error{Code: ErrUnsupported, Message: fmt.Sprintf("no schema for %s, with %s: %s", place, t, reason)}
}
