package glyd

import "encoding/json"

// A Message is one message of a conversation.
type Message struct {
	_       growable
	Role    string `json:"role"`
	Content string `json:"content"`
	// Thinking is the reasoning that the model wrote before its answer.
	Thinking string `json:"reasoning_content,omitempty"`
	// ToolCalls are the tools that the model asks you to run.
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// InvalidToolCalls cannot be run, such as one that a limit on tokens cut short.
	InvalidToolCalls []InvalidToolCall `json:"invalid_tool_calls,omitempty"`
	// ToolCallID is, in a tool's result, the ID of the call that it answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
	// Extra has any other keys. A [Chat] saves them, and the chat template can read them. They are
	// restored as [Chat.Variables] are.
	Extra map[string]any `json:"-"`
}

// System returns instructions for the model.
func System(text string) Message { return Message{Role: "system", Content: text} }

// User returns the user's message.
func User(text string) Message { return Message{Role: "user", Content: text} }

// Assistant returns the model's message.
func Assistant(text string) Message { return Message{Role: "assistant", Content: text} }

// ToolResult returns the message that tells the model what a tool gave for call.
func ToolResult(call ToolCall, text string) Message {
	return Message{Role: "tool", Content: text, ToolCallID: call.ID}
}

// A Tool is a function of yours that the model may ask you to run.
type Tool struct {
	_    growable
	Name string
	// Description says what it does, for the model to read.
	Description string
	// Parameters is the JSON Schema of its arguments, or nil if it takes none.
	Parameters json.RawMessage
}

// NewTool returns a tool whose arguments are a struct, with the schema that [SchemaFor] gives.
func NewTool[Arguments any](name, description string) (Tool, error) {
	schema, err := SchemaFor[Arguments]()
	if err != nil {
		return Tool{}, err
	}
	var root struct{ Type any }
	if json.Unmarshal([]byte(schema), &root) != nil || (root.Type != nil && root.Type != "object") {
		return Tool{}, &Error{Code: ErrArgument, Message: "the arguments of " + name + " are not a JSON object"}
	}
	return Tool{Name: name, Description: description, Parameters: json.RawMessage(schema)}, nil
}

// A ToolCall is the model's request that you run a tool. Answer it with [ToolResult].
type ToolCall struct {
	_    growable
	ID   string
	Name string
	// Arguments is an object that follows the tool's schema.
	Arguments json.RawMessage
}

// Decode reads the call's arguments into the value that arguments points to.
func (c ToolCall) Decode(arguments any) error { return decodeWritten(c.Arguments, arguments) }

// An InvalidToolCall is a tool call that cannot be run.
type InvalidToolCall struct {
	_ growable
	// Text is the call as the model wrote it.
	Text string `json:"text"`
	// Reason says what is wrong with it.
	Reason string `json:"reason"`
}
