package glyd

// The header's conventions for text and buffers. The library copies its arguments, so Go memory is
// lent only for the length of a call.

// #include <glyd.h>
import "C"

import (
	"errors"
	"strings"
	"unsafe"
)

// cText refuses a NUL, at which the library would stop reading.
func cText(what, text string) (*C.char, error) {
	if strings.ContainsRune(text, 0) {
		return nil, &Error{Code: ErrArgument, Message: what + " holds a NUL"}
	}
	return terminated(text), nil
}

func terminated(text string) *C.char {
	return first[C.char](append([]byte(text), 0))
}

// first returns a slice's array under the C name of its type.
func first[CType, T any](items []T) *CType {
	if len(items) == 0 {
		return nil
	}
	return (*CType)(unsafe.Pointer(&items[0]))
}

func length[T any](items []T) C.size_t { return C.size_t(len(items)) }

// collect makes a call that ends in (out, capacity, count). A guess that is large enough saves a
// second call.
func collect[T, CType any](guess int, call func(*CType, C.size_t, *C.size_t) *C.glyd_error) ([]T, error) {
	count := C.size_t(guess)
	for {
		items := make([]T, count)
		err := check(call(first[CType](items), length(items), &count))
		if err == nil && count <= length(items) {
			return items[:count], nil
		}
		if err != nil && !errors.Is(err, ErrBuffer) {
			return nil, err
		}
	}
}

func collectText(guess int, call func(*C.char, C.size_t, *C.size_t) *C.glyd_error) (string, error) {
	text, err := collect[byte](guess, call)
	return string(text), err
}

func size(what string, count int) (C.size_t, error) {
	if count < 0 {
		return 0, &Error{Code: ErrArgument, Message: what + " is negative"}
	}
	return C.size_t(count), nil
}
