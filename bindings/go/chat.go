package glyd

// #include <glyd.h>
import "C"

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A Chat is a conversation: its messages, and a KV cache that spares each turn from reading them
// again. It serves one goroutine at a time.
//
// Read and edit the fields as you like. The next reply reuses the cache up to the first change. A
// call that fails or is cancelled leaves Messages as they were before the call. [Chat.Last] then has
// what the model had written.
type Chat struct {
	// Messages is the history, oldest first.
	Messages []Message
	// Tools are those that the model may call.
	Tools []Tool
	// Variables are the chat template's others, such as "enable_thinking". In a restored chat, each
	// is a bool, a string or else a json.RawMessage.
	Variables map[string]any

	last     *Response
	sequence Sequence
}

// A Response is a reply of a [Chat], once it is over.
type Response struct {
	_ growable
	// Message has the answer, the thinking and the tool calls.
	Message Message
	Finish  Finish
	// Facts has token counts, times and the seed.
	Facts Facts
}

// Text returns the answer.
func (r *Response) Text() string { return r.Message.Content }

// NewChat creates a chat that starts with messages, such as a [System] message, or with none.
func (m *Model) NewChat(messages ...Message) (*Chat, error) {
	sequence, err := m.NewSequence()
	if err != nil {
		return nil, err
	}
	return &Chat{Messages: slices.Clone(messages), Variables: map[string]any{}, sequence: *sequence}, nil
}

// RestoreChat opens a file that [Chat.Save] wrote, in any language. If the file's KV cache is of no
// use to this model, the next reply computes it again.
func (m *Model) RestoreChat(ctx context.Context, path string, options ...Option) (*Chat, error) {
	file, err := cText("the path", path)
	if err != nil {
		return nil, err
	}
	return applyTo(ctx, m.handle, options, func(raw *C.glyd_model, s *settings) (*Chat, error) {
		var found *C.glyd_facts
		sequence, err := m.adopt(func(out **C.glyd_sequence) *C.glyd_error {
			return C.glyd_chat_restore(raw, file, s.raw, out, &found)
		})
		if err != nil {
			return nil, err
		}
		chat := &Chat{sequence: *sequence}
		facts, err := takeFacts(found, nil)
		if err == nil {
			err = chat.readRequest(facts.Text("request"))
		}
		if err != nil {
			sequence.Close()
			return nil, err
		}
		return chat, nil
	})
}

// Close frees the KV cache. The fields can still be read. It returns nil.
func (c *Chat) Close() error { return c.sequence.Close() }

// Ask waits for the whole reply to the user's text, and adds both to Messages.
func (c *Chat) Ask(ctx context.Context, text string, options ...Option) (*Response, error) {
	return c.turn(ctx, []Message{User(text)}, options, nil)
}

// Reply waits for the whole reply to Messages as they are, such as after a tool's result, and adds
// it to them.
func (c *Chat) Reply(ctx context.Context, options ...Option) (*Response, error) {
	return c.turn(ctx, nil, options, nil)
}

// Stream is like [Chat.Reply], but yields the reply piece by piece, and then its error if it has
// one. The reply starts with the loop, and is added when the loop ends. Leaving the loop early
// stops the reply, and adds nothing.
func (c *Chat) Stream(ctx context.Context, options ...Option) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		_, err := c.turn(ctx, nil, options, func(piece Piece) bool { return yield(piece, nil) })
		if err != nil {
			yield(Piece{}, err)
		}
	}
}

// Extract is like [Chat.Ask], but the answer follows the schema that [SchemaFor] gives, and is read
// as a T. The model does not see the schema, so say in text what you want. An answer that is cut
// short fails with [ErrLimit].
func Extract[T any](ctx context.Context, chat *Chat, text string, options ...Option) (T, error) {
	var record, none T
	chat.last = nil
	schema, err := SchemaFor[T]()
	if err != nil {
		return none, err
	}
	before := chat.Messages
	response, err := chat.Ask(ctx, text, append(slices.Clip(options), WithSchema(schema), WithToolChoice("none"))...)
	if err != nil {
		return none, err
	}
	if response.Finish == FinishEnd {
		err = decodeWritten([]byte(response.Text()), &record)
	} else {
		tokens := response.Facts.Int("reply_tokens")
		err = &Error{Code: ErrLimit, Message: fmt.Sprintf("the answer was cut short after %d tokens", tokens)}
	}
	if err != nil {
		chat.Messages = before
		return none, err
	}
	return record, nil
}

// Last returns the latest reply, even if it failed or was cancelled. It returns nil if there has
// been none, or if the latest could not start.
func (c *Chat) Last() *Response { return c.last }

// Fork creates a copy that goes its own way. The two share the KV cache of what they have in common.
func (c *Chat) Fork() (*Chat, error) {
	sequence, err := c.sequence.Fork()
	if err != nil {
		return nil, err
	}
	fork := &Chat{Tools: slices.Clone(c.Tools), Variables: maps.Clone(c.Variables), sequence: *sequence}
	for _, message := range c.Messages {
		fork.Messages = append(fork.Messages, message.clone())
	}
	return fork, nil
}

// Save writes the messages, tools, variables and KV cache to one file, for [Model.RestoreChat]. Only
// its owner can read the file. If the call fails, an earlier file stays as it was.
func (c *Chat) Save(ctx context.Context, path string, options ...Option) error {
	request, err := c.Request()
	if err != nil {
		return err
	}
	file, err := cText("the path", path)
	if err != nil {
		return err
	}
	_, err = applyTo(ctx, c.sequence.handle, options, func(raw *C.glyd_sequence, s *settings) (any, error) {
		return nil, check(C.glyd_chat_save(raw, terminated(request), file, s.raw))
	})
	return err
}

// Request returns the chat as JSON, for [Model.RenderChat] and [Model.TokenizeChat].
func (c *Chat) Request() (string, error) { return writeRequest(c.Messages, c.Tools, c.Variables) }

// turn returns neither a response nor an error if show, which may be nil, stops the reply.
func (c *Chat) turn(ctx context.Context, question []Message, options []Option, show func(Piece) bool) (*Response, error) {
	c.last = nil
	request, err := writeRequest(slices.Concat(c.Messages, question), c.Tools, c.Variables)
	if err != nil {
		return nil, err
	}
	stream, err := c.sequence.Chat(ctx, request, options...)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for piece, err := range stream.Pieces() {
		// If record fails here too, it has less to tell than the first cause.
		if err != nil {
			_ = c.record(stream, stream.Finish())
			return nil, err
		}
		if show != nil && !show(piece) {
			_ = c.record(stream, FinishCancelled)
			return nil, nil
		}
	}
	if err := c.record(stream, stream.Finish()); err != nil {
		return nil, err
	}
	// Not append, which could write into an array that the caller shares with another chat.
	c.Messages = slices.Concat(c.Messages, question, []Message{c.last.Message.clone()})
	return c.last, nil
}

// record makes what has been read the latest reply.
func (c *Chat) record(stream *Stream, finish Finish) error {
	written, err := stream.Message()
	if err != nil {
		return err
	}
	message, err := readMessage([]byte(written))
	if err != nil {
		return err
	}
	facts, err := stream.Facts()
	if err != nil {
		return err
	}
	c.last = &Response{Message: message, Finish: finish, Facts: facts}
	return nil
}

func (m Message) clone() Message {
	m.ToolCalls, m.InvalidToolCalls = slices.Clone(m.ToolCalls), slices.Clone(m.InvalidToolCalls)
	m.Extra = maps.Clone(m.Extra)
	return m
}
