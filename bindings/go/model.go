package glyd

// #include <glyd.h>
import "C"

import "context"

// A Model is weights on a device, a tokenizer and a chat template. It serves any number of
// goroutines at once.
type Model struct {
	handle *handle[*C.glyd_model]
}

// Load loads a model, and blocks until it is ready. The name is a Hugging Face model folder, a
// packed model's folder, or owner/name in the Hugging Face cache.
func Load(ctx context.Context, name string, options ...LoadOption) (*Model, error) {
	return open(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_model) *C.glyd_error {
		return C.glyd_model_load(name, s.raw, out)
	})
}

// LoadTokenizer loads only the tokenizer and the chat template. It needs no weights, and uses no
// device.
func LoadTokenizer(ctx context.Context, name string, options ...LoadOption) (*Model, error) {
	return open(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_model) *C.glyd_error {
		return C.glyd_model_load_tokenizer(name, s.raw, out)
	})
}

func open(
	ctx context.Context, name string, options []LoadOption,
	load func(*C.char, *settings, **C.glyd_model) *C.glyd_error,
) (*Model, error) {
	return applyToName(ctx, name, options, func(name *C.char, s *settings) (*Model, error) {
		var raw *C.glyd_model
		if err := check(load(name, s, &raw)); err != nil || s.panicked != nil {
			C.glyd_model_free(raw)
			return nil, err
		}
		// The log outlasts the call, but the context does not.
		s.kept = true
		s.cancel.close()
		return &Model{newHandle(raw, func() {
			C.glyd_model_free(raw)
			s.release()
		})}, nil
	})
}

// Close releases the handle. The model stays loaded until its sequences and streams are closed too.
// It returns nil.
func (m *Model) Close() error {
	m.handle.close()
	return nil
}

// Unload frees the weights and every KV cache now, even if the model is still in use. Tokenizing
// and rendering chats still work.
func (m *Model) Unload() error {
	return m.handle.use(func(raw *C.glyd_model) error {
		C.glyd_model_unload(raw)
		return nil
	})
}

// Facts returns a snapshot of the model's device, layout, memory use and counters.
func (m *Model) Facts() (Facts, error) {
	return get(m.handle, func(raw *C.glyd_model) (Facts, error) {
		var facts *C.glyd_facts
		err := check(C.glyd_model_facts(raw, &facts))
		return takeFacts(facts, err)
	})
}

// Draw returns a diagram of the decode step, in Graphviz's DOT language.
func (m *Model) Draw() (string, error) {
	return get(m.handle, func(raw *C.glyd_model) (string, error) {
		return collectText(0, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_model_draw(raw, out, room, count)
		})
	})
}

// NewSequence creates an empty sequence. Keep one for each conversation.
func (m *Model) NewSequence() (*Sequence, error) {
	return get(m.handle, func(raw *C.glyd_model) (*Sequence, error) {
		return m.adopt(func(out **C.glyd_sequence) *C.glyd_error { return C.glyd_sequence_new(raw, out) })
	})
}

// Restore creates a sequence from a file that [Sequence.Save] wrote.
func (m *Model) Restore(ctx context.Context, path string, options ...Option) (*Sequence, error) {
	file, err := cText("the path", path)
	if err != nil {
		return nil, err
	}
	return applyTo(ctx, m.handle, options, func(raw *C.glyd_model, s *settings) (*Sequence, error) {
		return m.adopt(func(out **C.glyd_sequence) *C.glyd_error {
			return C.glyd_sequence_restore(raw, file, s.raw, out)
		})
	})
}

// Logits returns the logits that follow each token, as one row of the vocabulary's size per token.
// The first promptCount tokens are prefilled together, and each of the rest takes one decode step.
func (m *Model) Logits(ctx context.Context, tokens []Token, promptCount int, options ...Option) ([]float32, error) {
	prompt, err := size("the prompt's count", promptCount)
	if err != nil {
		return nil, err
	}
	return applyTo(ctx, m.handle, options, func(raw *C.glyd_model, s *settings) ([]float32, error) {
		return collect[float32](0, func(out *C.float, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_logits(raw, first[C.int32_t](tokens), length(tokens), prompt, s.raw, out, room, count)
		})
	})
}

// Score returns the log-probability of each token after the first, given the tokens before it.
func (m *Model) Score(ctx context.Context, tokens []Token, options ...Option) ([]float32, error) {
	return applyTo(ctx, m.handle, options, func(raw *C.glyd_model, s *settings) ([]float32, error) {
		return collect[float32](len(tokens), func(out *C.float, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_score(raw, first[C.int32_t](tokens), length(tokens), s.raw, out, room, count)
		})
	})
}
