package glyd

// A chat's parts as the JSON of a request, which is also how they are saved.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Request returns the JSON that [Sequence.Chat] takes for messages, without their Extra. For tools
// and the template's other variables, use a [Chat].
func Request(messages ...Message) string {
	// Only a call whose Arguments are not JSON can fail, and the library refuses the empty request.
	request, _ := json.Marshal(map[string][]Message{"messages": append([]Message{}, messages...)})
	return string(request)
}

type wireCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
	} `json:"function"`
}

// MarshalJSON writes the call as a request has it.
func (c ToolCall) MarshalJSON() ([]byte, error) {
	wire := wireCall{ID: c.ID, Type: "function"}
	wire.Function.Name, wire.Function.Arguments = c.Name, c.Arguments
	return encode(wire)
}

// UnmarshalJSON reads a call as a request has it.
func (c *ToolCall) UnmarshalJSON(data []byte) error {
	var wire wireCall
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*c = wire.call()
	return nil
}

func (w wireCall) call() ToolCall {
	call := ToolCall{ID: w.ID, Name: w.Function.Name, Arguments: w.Function.Arguments}
	// OpenAI's API has them as a string of JSON.
	if text, ok := plain(call.Arguments).(string); ok {
		call.Arguments = json.RawMessage(text)
	}
	return call
}

type wireTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
	} `json:"function"`
}

const thinkingKey = "reasoning_content"

func writeRequest(messages []Message, tools []Tool, variables map[string]any) (string, error) {
	var own struct {
		Messages []json.RawMessage `json:"messages"`
		Tools    []wireTool        `json:"tools,omitempty"`
	}
	own.Messages = make([]json.RawMessage, len(messages))
	for i, message := range messages {
		extra := message.Extra
		if message.Thinking != "" && extra[thinkingKey] == "" {
			extra = maps.Clone(extra)
			delete(extra, thinkingKey)
		}
		reserved := []string{"role", "content", "tool_calls", "invalid_tool_calls", "tool_call_id"}
		if extra[thinkingKey] != "" {
			reserved = append(reserved, thinkingKey)
		}
		var err error
		if own.Messages[i], err = join(message, extra, "a message's extra keys", reserved...); err != nil {
			return "", err
		}
	}
	for _, tool := range tools {
		wire := wireTool{Type: "function"}
		wire.Function.Name, wire.Function.Description = tool.Name, tool.Description
		wire.Function.Parameters = tool.Parameters
		own.Tools = append(own.Tools, wire)
	}
	request, err := join(own, variables, "variables", "messages", "tools", "continue_final_message")
	return string(request), err
}

// join writes one object, with the fields of the struct own and then the members of others.
func join(own any, others map[string]any, what string, reserved ...string) ([]byte, error) {
	for _, key := range reserved {
		if _, found := others[key]; found {
			return nil, &Error{Code: ErrArgument, Message: fmt.Sprintf("%s must not include %q", what, key)}
		}
	}
	head, err := encode(own)
	if err != nil || len(others) == 0 {
		return head, err
	}
	tail, err := encode(others)
	if err != nil {
		return nil, err
	}
	return slices.Concat(head[:len(head)-1], []byte(","), tail[1:]), nil
}

// encode is json.Marshal without the escapes for HTML, which would change a call's Arguments.
func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, wrap(ErrArgument, "the chat cannot be written as JSON", err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

func (c *Chat) readRequest(request string) (err error) {
	var messages []json.RawMessage
	var tools []wireTool
	if c.Variables, err = split([]byte(request), map[string]any{"messages": &messages, "tools": &tools}); err != nil {
		return err
	}
	for _, data := range messages {
		message, err := readMessage(data)
		if err != nil {
			return err
		}
		c.Messages = append(c.Messages, message)
	}
	for _, wire := range tools {
		tool := wire.Function
		c.Tools = append(c.Tools, Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters})
	}
	return nil
}

func readMessage(data []byte) (m Message, err error) {
	var thinking *string
	var calls []wireCall
	m.Extra, err = split(data, map[string]any{
		"role": &m.Role, "content": &m.Content, thinkingKey: &thinking, "tool_calls": &calls,
		"invalid_tool_calls": &m.InvalidToolCalls, "tool_call_id": &m.ToolCallID,
	})
	if err != nil {
		return Message{}, err
	}
	for _, wire := range calls {
		m.ToolCalls = append(m.ToolCalls, wire.call())
	}
	if thinking != nil {
		m.Thinking = *thinking
		// An empty one tells a template that the answer only quotes a marker such as </think>.
		if m.Thinking == "" {
			m.Extra[thinkingKey] = ""
		}
	}
	if len(m.Extra) == 0 {
		m.Extra = nil
	}
	return m, nil
}

// split reads an object's known members into their places, and returns the others. It refuses a
// key inside a known member that the next save would lose.
func split(data []byte, known map[string]any) (map[string]any, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, wrap(ErrUnsupported, "a Chat cannot hold this message", err)
	}
	others := map[string]any{}
	for key, value := range members {
		place, found := known[key]
		if !found {
			others[key] = plain(value)
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(place); err != nil {
			return nil, wrap(ErrUnsupported, fmt.Sprintf("a Chat cannot hold this %q", key), err)
		}
	}
	return others, nil
}

// plain decodes a bool or a string. Decoding anything else could round a number or reorder keys.
func plain(data json.RawMessage) any {
	var value any
	if json.Unmarshal(data, &value) == nil {
		switch value.(type) {
		case bool, string:
			return value
		}
	}
	return data
}

func decodeWritten(document []byte, into any) error {
	if err := json.Unmarshal(document, into); err != nil {
		return wrap(ErrArgument, fmt.Sprintf("%T cannot be read from what the model wrote", into), err)
	}
	return nil
}
