package glyd

// #include <glyd.h>
import "C"

import "context"

// Pack writes the model name to folder as a packed model. It needs no GPU.
func Pack(ctx context.Context, name, folder string, options ...LoadOption) (Facts, error) {
	target, err := cText("the folder's name", folder)
	if err != nil {
		return nil, err
	}
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_pack(name, target, s.raw, out)
	})
}

// Unpack restores in folder the files that the packed model name was made from, byte for byte.
func Unpack(ctx context.Context, name, folder string, options ...LoadOption) (Facts, error) {
	target, err := cText("the folder's name", folder)
	if err != nil {
		return nil, err
	}
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_unpack(name, target, s.raw, out)
	})
}

// Verify checks on the device that every layout gives the same bits. The fact "ok" is the verdict.
func Verify(ctx context.Context, name string, options ...LoadOption) (Facts, error) {
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_verify(name, s.raw, out)
	})
}

// Estimate says what [Load] would take with the same options, from config.json alone.
func Estimate(name string, options ...LoadOption) (Facts, error) {
	ctx := context.Background()
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_estimate(name, s.raw, out)
	})
}

func factsOf(
	ctx context.Context, name string, options []LoadOption,
	call func(*C.char, *settings, **C.glyd_facts) *C.glyd_error,
) (Facts, error) {
	return applyToName(ctx, name, options, func(name *C.char, s *settings) (Facts, error) {
		var facts *C.glyd_facts
		err := check(call(name, s, &facts))
		return takeFacts(facts, err)
	})
}
