package glyd

// #include <glyd.h>
import "C"

import "context"

// A Sequence is the tokens of one conversation, together with their KV cache. Its calls fail with
// [ErrBusy] while another is running, or while it has a stream that is neither finished nor closed.
type Sequence struct {
	handle *handle[*C.glyd_sequence]
	model  *Model // so that the collector does not end the model's log
}

func (m *Model) adopt(call func(**C.glyd_sequence) *C.glyd_error) (*Sequence, error) {
	var raw *C.glyd_sequence
	if err := check(call(&raw)); err != nil {
		return nil, err
	}
	return &Sequence{newHandle(raw, func() { C.glyd_sequence_free(raw) }), m}, nil
}

// Close releases the sequence. If it has a stream, that keeps running. It returns nil.
func (q *Sequence) Close() error {
	q.handle.close()
	return nil
}

// Chat starts the assistant's reply to a conversation, which runs until ctx is done. The request is
// a JSON object of chat template variables, such as [Request] makes, and holds the whole
// conversation. The KV cache of the prefix that the sequence already holds is reused.
func (q *Sequence) Chat(ctx context.Context, request string, options ...Option) (*Stream, error) {
	json, err := cText("the request", request)
	if err != nil {
		return nil, err
	}
	return q.start(ctx, options, func(raw *C.glyd_sequence, s *settings, out **C.glyd_stream) *C.glyd_error {
		return C.glyd_chat(raw, json, s.raw, out)
	})
}

// Complete is like [Sequence.Chat], but continues text, with no template.
func (q *Sequence) Complete(ctx context.Context, text string, options ...Option) (*Stream, error) {
	return q.start(ctx, options, func(raw *C.glyd_sequence, s *settings, out **C.glyd_stream) *C.glyd_error {
		return C.glyd_complete(raw, terminated(text), C.size_t(len(text)), s.raw, out)
	})
}

// Generate is like [Sequence.Chat], but continues the tokens that the sequence holds.
func (q *Sequence) Generate(ctx context.Context, options ...Option) (*Stream, error) {
	return q.start(ctx, options, func(raw *C.glyd_sequence, s *settings, out **C.glyd_stream) *C.glyd_error {
		return C.glyd_generate(raw, s.raw, out)
	})
}

// Set replaces the tokens, and keeps the KV cache of the prefix that is unchanged.
func (q *Sequence) Set(tokens []Token) error {
	return q.handle.use(func(raw *C.glyd_sequence) error {
		return check(C.glyd_sequence_set(raw, first[C.int32_t](tokens), length(tokens)))
	})
}

// Append adds tokens at the end, without running the model.
func (q *Sequence) Append(tokens ...Token) error {
	return q.handle.use(func(raw *C.glyd_sequence) error {
		return check(C.glyd_sequence_append(raw, first[C.int32_t](tokens), length(tokens)))
	})
}

// Rewind keeps the first count tokens.
func (q *Sequence) Rewind(count int) error {
	kept, err := size("the count", count)
	if err != nil {
		return err
	}
	return q.handle.use(func(raw *C.glyd_sequence) error { return check(C.glyd_sequence_rewind(raw, kept)) })
}

// Tokens returns the prompt's tokens, followed by the reply's tokens that have been read.
func (q *Sequence) Tokens() ([]Token, error) {
	return get(q.handle, func(raw *C.glyd_sequence) ([]Token, error) {
		return collect[Token](0, func(out *C.int32_t, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_sequence_tokens(raw, out, room, count)
		})
	})
}

// Compute prefills the sequence: it computes the KV cache of every token now. Use it to prepare a
// prefix that you will fork or save.
func (q *Sequence) Compute(ctx context.Context, options ...Option) error {
	_, err := applyTo(ctx, q.handle, options, func(raw *C.glyd_sequence, s *settings) (any, error) {
		return nil, check(C.glyd_sequence_compute(raw, s.raw))
	})
	return err
}

// Fork creates a copy that continues exactly as this sequence would. The two share the KV cache of
// their common tokens.
func (q *Sequence) Fork() (*Sequence, error) {
	return get(q.handle, func(raw *C.glyd_sequence) (*Sequence, error) {
		return q.model.adopt(func(out **C.glyd_sequence) *C.glyd_error { return C.glyd_sequence_fork(raw, out) })
	})
}

// Save writes the tokens and their KV cache to a file, for [Model.Restore].
func (q *Sequence) Save(ctx context.Context, path string, options ...Option) error {
	file, err := cText("the path", path)
	if err != nil {
		return err
	}
	_, err = applyTo(ctx, q.handle, options, func(raw *C.glyd_sequence, s *settings) (any, error) {
		return nil, check(C.glyd_sequence_save(raw, file, s.raw))
	})
	return err
}

// Logits returns the next token's logits, one for each token in the vocabulary.
func (q *Sequence) Logits(ctx context.Context, options ...Option) ([]float32, error) {
	return applyTo(ctx, q.handle, options, func(raw *C.glyd_sequence, s *settings) ([]float32, error) {
		return collect[float32](0, func(out *C.float, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_sequence_logits(raw, s.raw, out, room, count)
		})
	})
}

// Sample samples the next token and appends it. Token t is allowed if bit t % 32 of mask[t/32] is
// set. An empty mask allows every token.
func (q *Sequence) Sample(ctx context.Context, mask []uint32, options ...Option) (Token, error) {
	return applyTo(ctx, q.handle, options, func(raw *C.glyd_sequence, s *settings) (Token, error) {
		var token C.int32_t
		err := check(C.glyd_sequence_sample(raw, first[C.uint32_t](mask), length(mask), s.raw, &token))
		return Token(token), err
	})
}
