package glyd

import "encoding/json"

// A Message is one text message in a conversation.
type Message struct {
	_       growable
	Role    string `json:"role"`
	Content string `json:"content"`
}

// System returns instructions for the model.
func System(text string) Message { return Message{Role: "system", Content: text} }

// User returns the user's message.
func User(text string) Message { return Message{Role: "user", Content: text} }

// Assistant returns the model's message.
func Assistant(text string) Message { return Message{Role: "assistant", Content: text} }

// Request returns the JSON that [Sequence.Chat] takes for plain messages. For tools and the
// template's other variables, marshal an object of your own.
func Request(messages ...Message) string {
	// Strings always marshal.
	request, _ := json.Marshal(map[string][]Message{"messages": append([]Message{}, messages...)})
	return string(request)
}
