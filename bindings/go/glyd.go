// Package glyd runs language models from losslessly packed weights.
//
// Load a [Model], and keep a [Chat] for each conversation. For tokens, plain text and requests in
// JSON, keep a [Sequence] instead, and range over the pieces of each [Stream].
//
// Every method may be called from any goroutine, but a Chat serves one at a time. Close may be
// called again, in any order and while other calls run; later calls fail with [ErrClosed]. The
// garbage collector closes what you forget to, but it may run late, since it cannot see device
// memory.
//
// glyd.h lists the keys of [Facts], and explains the words used here.
package glyd

// #cgo !windows pkg-config: glyd
// #cgo windows LDFLAGS: -lglyd
// #include <glyd.h>
import "C"

import (
	"context"
	"strings"
)

// A Token is an index into a model's vocabulary.
type Token = int32

// growable is the first field of a struct that may gain others. It rules out what they would break:
// literals without keys, and comparison with ==.
type growable [0]func()

// Version returns the library's version, such as "0.2.0".
func Version() string { return C.GoString(C.glyd_version()) }

// SystemFacts describes the driver and cuBLASLt, and says what to do if there is no usable GPU. It
// can take a second.
func SystemFacts() (Facts, error) {
	var facts *C.glyd_facts
	err := check(C.glyd_system_facts(&facts))
	return takeFacts(facts, err)
}

// Devices describes the GPUs, followed by the CPU. Listing them takes no device memory.
func Devices() ([]Facts, error) {
	var count C.size_t
	if err := check(C.glyd_device_count(&count)); err != nil {
		return nil, err
	}
	devices := make([]Facts, count)
	for index := range count {
		var facts *C.glyd_facts
		err := check(C.glyd_device_facts(index, &facts))
		if devices[index], err = takeFacts(facts, err); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

// CachedModels lists the owner/name of each model in the Hugging Face cache, supported or not.
func CachedModels() ([]string, error) {
	names, err := collectText(0, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
		return C.glyd_cached_models(out, room, count)
	})
	return strings.Fields(names), err
}

// ModelFiles describes a model's files: where they are, their size, and whether the weights are all
// there.
func ModelFiles(name string) (Facts, error) {
	ctx := context.Background()
	return factsOf(ctx, name, nil, func(name *C.char, _ *settings, out **C.glyd_facts) *C.glyd_error {
		return C.glyd_model_files(name, out)
	})
}
