package glyd

// The calls on text never wait for the device, so they take no context.

// #include <glyd.h>
import "C"

import "context"

// Tokenize returns the tokens of a text, exactly as [Sequence.Complete] would make them.
func (m *Model) Tokenize(text string, options ...Option) ([]Token, error) {
	return onText(m, options, func(raw *C.glyd_model, s *settings) ([]Token, error) {
		return collect[Token](len(text)/2+16, func(out *C.int32_t, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_tokenize(raw, terminated(text), C.size_t(len(text)), s.raw, out, room, count)
		})
	})
}

// Detokenize returns the text of tokens. Bytes that are not UTF-8 become U+FFFD.
func (m *Model) Detokenize(tokens []Token, options ...Option) (string, error) {
	return onText(m, options, func(raw *C.glyd_model, s *settings) (string, error) {
		return collectText(len(tokens)*8, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_detokenize(raw, first[C.int32_t](tokens), length(tokens), s.raw, out, room, count)
		})
	})
}

// TokenBytes returns the bytes that a token stands for in the middle of a text. They may be an
// incomplete UTF-8 character.
func (m *Model) TokenBytes(token Token) ([]byte, error) {
	return get(m.handle, func(raw *C.glyd_model) ([]byte, error) {
		return collect[byte](0, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_token_bytes(raw, C.int32_t(token), out, room, count)
		})
	})
}

// RenderChat returns the prompt of [Sequence.Chat] as text.
func (m *Model) RenderChat(request string, options ...Option) (string, error) {
	json, err := cText("the request", request)
	if err != nil {
		return "", err
	}
	return onText(m, options, func(raw *C.glyd_model, s *settings) (string, error) {
		return collectText(len(request)+1024, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_chat_render(raw, json, s.raw, out, room, count)
		})
	})
}

// TokenizeChat returns the prompt of [Sequence.Chat] as tokens.
func (m *Model) TokenizeChat(request string, options ...Option) ([]Token, error) {
	json, err := cText("the request", request)
	if err != nil {
		return nil, err
	}
	return onText(m, options, func(raw *C.glyd_model, s *settings) ([]Token, error) {
		return collect[Token](len(request)/2+256, func(out *C.int32_t, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_chat_tokenize(raw, json, s.raw, out, room, count)
		})
	})
}

func onText[Result any](m *Model, options []Option, call func(*C.glyd_model, *settings) (Result, error)) (Result, error) {
	return applyTo(context.Background(), m.handle, options, call)
}
