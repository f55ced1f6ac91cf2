package glyd

// #include <glyd.h>
import "C"

import (
	"context"
	"runtime/cgo"
)

// settings are one call's options in the library's form, and what they refer to.
type settings struct {
	raw       *C.glyd_options
	cancel    *cancellation
	callbacks []cgo.Handle
	panicked  any  // in the progress callback
	kept      bool // by a model or a stream, which will call release
}

type setter = func(*settings) error

// apply lends the options to call, under ctx.
func apply[O ~setter, Result any](
	ctx context.Context, options []O, call func(*settings) (Result, error),
) (result Result, err error) {
	var raw *C.glyd_options
	if err := check(C.glyd_options_new(&raw)); err != nil {
		return result, err
	}
	defer C.glyd_options_free(raw)
	s := &settings{raw: raw}
	if s.cancel, err = newCancellation(ctx, raw); err != nil {
		return result, err
	}
	defer func() {
		if !s.kept {
			s.release()
		}
	}()
	for _, option := range options {
		if err := option(s); err != nil {
			return result, err
		}
	}
	result, err = call(s)
	if s.panicked != nil {
		panic(s.panicked)
	}
	return result, s.cancel.explain(err)
}

// applyTo is apply, for a call on an object.
func applyTo[T, Result any](
	ctx context.Context, h *handle[T], options []Option, call func(T, *settings) (Result, error),
) (Result, error) {
	return get(h, func(raw T) (Result, error) {
		return apply(ctx, options, func(s *settings) (Result, error) { return call(raw, s) })
	})
}

// applyToName is apply, for a call that takes a model's name.
func applyToName[Result any](
	ctx context.Context, name string, options []LoadOption, call func(*C.char, *settings) (Result, error),
) (result Result, err error) {
	text, err := cText("the model's name", name)
	if err != nil {
		return result, err
	}
	return apply(ctx, options, func(s *settings) (Result, error) { return call(text, s) })
}

func (s *settings) register(callback any) C.uintptr_t {
	handle := cgo.NewHandle(callback)
	s.callbacks = append(s.callbacks, handle)
	return C.uintptr_t(handle)
}

// release is called once the library can make no more callbacks.
func (s *settings) release() {
	s.cancel.close()
	for _, handle := range s.callbacks {
		handle.Delete()
	}
}

func setInt[T int | int64](key string, value T) setter {
	return func(s *settings) error {
		return check(C.glyd_options_set_int(s.raw, terminated(key), C.int64_t(value)))
	}
}

func setBool(key string, on bool) setter {
	if on {
		return setInt(key, 1)
	}
	return setInt(key, 0)
}

func setFloat(key string, value float64) setter {
	return func(s *settings) error {
		return check(C.glyd_options_set_float(s.raw, terminated(key), C.double(value)))
	}
}

func setText(key, value string) setter {
	return func(s *settings) error {
		text, err := cText(key, value)
		if err != nil {
			return err
		}
		return check(C.glyd_options_set_text(s.raw, terminated(key), text))
	}
}

func addList(key string, entries []string) setter {
	return func(s *settings) error {
		for _, entry := range entries {
			size := C.size_t(len(entry))
			if err := check(C.glyd_options_add_text(s.raw, terminated(key), terminated(entry), size)); err != nil {
				return err
			}
		}
		return nil
	}
}

func setBias(token Token, bias float64) setter {
	return func(s *settings) error {
		return check(C.glyd_options_set_bias(s.raw, C.int32_t(token), C.double(bias)))
	}
}
