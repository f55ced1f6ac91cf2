package glyd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strconv"
	"testing"
	"time"

	. "glyd"
)

type level int

func (l *level) UnmarshalText(text []byte) error {
	*l = map[string]level{"low": 1, "high": 2}[string(text)]
	if *l == 0 {
		return fmt.Errorf("no level %q", text)
	}
	return nil
}

type answer struct{}

func (answer) JSONSchema() string { return `{"const": 42}` }
func (*answer) UnmarshalJSON(data []byte) error {
	_, err := strconv.Atoi(string(data))
	return err
}

type tree struct {
	Children []tree `json:"children"`
}

type link struct{ Next *link }

type nest []nest

type scalars struct {
	Small   int8
	Large   uint64
	Single  float32
	Number  json.Number
	When    time.Time
	Bytes   []byte
	Pair    [2]bool
	Counted map[uint8]bool
	Quoted  *int16  `json:",string"`
	Real    float32 `json:",string"`
	Truth   bool    `json:",string"`
	Levels  []level `enum:"low, high"`
	Answer  answer
	Any     any
	Raw     json.RawMessage
}

type recursive struct {
	Tree  tree
	Other *tree
	Link  link
	Nest  nest
}

// The model is random, so it tries whatever the schema allows.
func writesOnlyWhatDecodes[T any](t *testing.T, model *Model) {
	t.Helper()
	for seed := range int64(8) {
		chat := must(model.NewChat())
		options := []Option{WithSeed(seed), WithTemperature(1), WithBias('"', 3), WithBias(']', 0.5), WithBias('n', 1)}
		for _, space := range " \t\n\r" {
			options = append(options, WithBias(space, -100))
		}
		if _, err := Extract[T](background, chat, "a", options...); err != nil {
			t.Fatal(err, chat.Last())
		}
		strict := json.NewDecoder(bytes.NewBufferString(chat.Last().Text()))
		strict.DisallowUnknownFields()
		equal(t, strict.Decode(new(T)), nil)
	}
}

func TestWhateverASchemaAllowsDecodes(t *testing.T) {
	model := load()
	writesOnlyWhatDecodes[scalars](t, model)
	writesOnlyWhatDecodes[recursive](t, model)
	writesOnlyWhatDecodes[*tree](t, model)
	writesOnlyWhatDecodes[[]place](t, model)
}

func keysOf(object []byte) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	must(decoder.Token())
	for decoder.More() {
		keys = append(keys, must(decoder.Token()).(string))
		must(0, decoder.Decode(new(any)))
	}
	return keys
}

type (
	Deep  struct{ Far, Tie int }
	Twice struct {
		Deep
		Doubled int
	}
	Left struct {
		Twice
		Tie, Hidden int
		Tagged      int
	}
	Right struct {
		*Twice
		*Right
		Tie   int
		Other int `json:"Tagged"`
	}
	inner   struct{ Promoted int }
	Count   int
	count   int
	Wrapped struct{ Inside int }
)

func TestFieldsAreThoseOfEncodingJSON(t *testing.T) {
	type all struct {
		First int `json:"<a/b~>"`
		Left
		*Right
		inner
		Count
		count
		Wrapped `json:"wrapped"`
		Hidden  int
		Skipped int `json:"-"`
		Dash    int `json:"-,"`
		Invalid int `json:"€"`
		private int
	}
	var schema struct {
		Properties json.RawMessage
		Required   []string
	}
	equal(t, json.Unmarshal([]byte(must(SchemaFor[all]())), &schema), nil)
	written := keysOf(must(json.Marshal(all{Right: &Right{}})))
	equal(t, keysOf(schema.Properties), written)
	equal(t, schema.Required, written)
	equal(t, written, []string{"<a/b~>", "Far", "Tagged", "Promoted", "Count", "wrapped", "Hidden", "-", "Invalid"})
}

func TestASchemaSaysWhatIsOptionalNullableAndRecursive(t *testing.T) {
	type note struct {
		Title string  `json:"title" description:"A few words."`
		Mood  *string `json:"mood,omitempty" enum:"glad,sad"`
		Reply []note  `json:"reply,omitzero"`
	}
	equal(t, must(SchemaFor[note]()), `{"type":"object","properties":{`+
		`"title":{"description":"A few words.","type":"string"},`+
		`"mood":{"anyOf":[{"type":"string","enum":["glad","sad"]},{"type":"null"}]},`+
		`"reply":{"type":"array","items":{"$ref":"#"}}},"required":["title"],"additionalProperties":false}`)
}

func keysAreExactlyThoseThatDecode[K comparable](t *testing.T, numbers ...string) {
	t.Helper()
	var schema struct{ PropertyNames struct{ Pattern string } }
	equal(t, json.Unmarshal([]byte(must(SchemaFor[map[K]bool]())), &schema), nil)
	pattern := regexp.MustCompile(schema.PropertyNames.Pattern)
	for number := -300; number <= 300; number++ {
		numbers = append(numbers, strconv.Itoa(number))
	}
	for _, number := range numbers {
		decodes := json.Unmarshal([]byte(`{"`+number+`":true}`), new(map[K]bool)) == nil
		equal(t, fmt.Sprint(number, pattern.MatchString(number)), fmt.Sprint(number, decodes))
	}
}

func TestIntegersInStringsHaveTheirTypesRange(t *testing.T) {
	keysAreExactlyThoseThatDecode[int8](t)
	keysAreExactlyThoseThatDecode[uint8](t)
	keysAreExactlyThoseThatDecode[int64](t, "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809")
	keysAreExactlyThoseThatDecode[uint64](t, "18446744073709551615", "18446744073709551616", "18446744073709551599")
}

type referring struct{}

func (referring) JSONSchema() string { return `{"type": "array", "items": {"$ref": "#"}}` }

func TestWhatCannotBeDescribedIsRefusedByName(t *testing.T) {
	type text struct {
		Bad string `json:",string"`
	}
	type numbered struct {
		Bad int `enum:"1,2"`
	}
	type endless struct {
		Bad nest `enum:"a"`
	}
	type bad struct{ Bad int }
	for _, err := range []error{
		errorOf(SchemaFor[struct{ Bad chan int }]()),
		errorOf(SchemaFor[struct{ In []struct{ Bad func() } }]()),
		errorOf(SchemaFor[struct{ Bad complex128 }]()),
		errorOf(SchemaFor[struct{ Bad io.Reader }]()),
		errorOf(SchemaFor[struct{ Bad netip.Addr }]()),
		errorOf(SchemaFor[struct{ Bad *level }]()),
		errorOf(SchemaFor[struct{ Bad map[float64]int }]()),
		errorOf(SchemaFor[struct{ Bad map[level]int }]()),
		errorOf(SchemaFor[struct{ Bad referring }]()),
		errorOf(SchemaFor[struct{ *bad }]()),
		errorOf(SchemaFor[struct{ Bad struct{ name string } }]()),
		errorOf(SchemaFor[text]()),
		errorOf(SchemaFor[numbered]()),
		errorOf(SchemaFor[endless]()),
	} {
		is(t, err, ErrUnsupported)
		contains(t, fmt.Sprint(err), ".Bad, with ")
	}
	equal(t, must(SchemaFor[referring]()), referring{}.JSONSchema())
}
