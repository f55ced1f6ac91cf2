package glyd

// #include <glyd.h>
import "C"

import "context"

// Pack writes a losslessly compressed (packed) copy of a model to a folder. It needs no GPU.
func Pack(ctx context.Context, name, folder string, options ...LoadOption) (Facts, error) {
	target, err := cText("the folder's name", folder)
	if err != nil {
		return nil, err
	}
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_pack(name, target, s.raw, out)
	})
}

// Unpack writes the original files of a packed model to a folder, byte for byte.
func Unpack(ctx context.Context, name, folder string, options ...LoadOption) (Facts, error) {
	target, err := cText("the folder's name", folder)
	if err != nil {
		return nil, err
	}
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_unpack(name, target, s.raw, out)
	})
}

// Verify checks on the device that every layout gives identical weights and logits. The fact "ok"
// is 1 if they do.
func Verify(ctx context.Context, name string, options ...LoadOption) (Facts, error) {
	return factsOf(ctx, name, options, func(name *C.char, s *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_verify(name, s.raw, out)
	})
}

// Estimate estimates the memory that [Load] would take with the same options. It reads only
// config.json.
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
