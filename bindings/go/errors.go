package glyd

// #include <glyd.h>
import "C"

import (
	"errors"
	"strconv"
)

// A Code is a sort of failure, and the target to give [errors.Is].
type Code int32

// The codes of [Error]. A later library may add more.
const (
	ErrArgument    Code = C.GLYD_ERROR_ARGUMENT    // the caller's input is wrong
	ErrNotFound    Code = C.GLYD_ERROR_NOT_FOUND   // a file or a part of the model is missing
	ErrDamaged     Code = C.GLYD_ERROR_DAMAGED     // a file is damaged
	ErrUnsupported Code = C.GLYD_ERROR_UNSUPPORTED // a file is valid, but not supported
	ErrFile        Code = C.GLYD_ERROR_FILE        // the system refused to read or write a file
	ErrMemory      Code = C.GLYD_ERROR_MEMORY      // out of memory, on the device or the host
	ErrContext     Code = C.GLYD_ERROR_CONTEXT     // more tokens than the model's context holds
	ErrLimit       Code = C.GLYD_ERROR_LIMIT       // past another stated limit
	ErrBuffer      Code = C.GLYD_ERROR_BUFFER      // a buffer is too small
	ErrBusy        Code = C.GLYD_ERROR_BUSY        // the sequence or the stream is in use
	ErrCancelled   Code = C.GLYD_ERROR_CANCELLED   // the context is done; its error matches too
	ErrUnavailable Code = C.GLYD_ERROR_UNAVAILABLE // no such device, driver or library
	ErrUnloaded    Code = C.GLYD_ERROR_UNLOADED    // the model has no weights
	ErrDeviceLost  Code = C.GLYD_ERROR_DEVICE_LOST // the GPU failed
	ErrInternal    Code = C.GLYD_ERROR_INTERNAL    // a fault in Glyd
)

func (c Code) Error() string { return "glyd: error " + strconv.Itoa(int(c)) }

var (
	// ErrClosed is the error of a call on something that has been closed.
	ErrClosed = errors.New("glyd: use after Close")
	// ErrNotYet is the error of [Stream.NextWithin] when the time runs out.
	ErrNotYet = errors.New("glyd: no piece yet")
)

// An Error is a failure that the library reports.
type Error struct {
	Code    Code
	Message string // names the cause; its wording may change
	Facts   Facts  // the message's figures, such as "needed_bytes"
	cause   error
}

func (e *Error) Error() string { return "glyd: " + e.Message }

// Is reports whether target is the error's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

// Unwrap returns the context's error, for [ErrCancelled].
func (e *Error) Unwrap() error { return e.cause }

// check copies and frees what a function of the library has returned.
func check(failure *C.glyd_error) error {
	if failure == nil {
		return nil
	}
	defer C.glyd_error_free(failure)
	facts, _ := copyFacts(C.glyd_error_facts(failure))
	return &Error{
		Code:    Code(C.glyd_error_code(failure)),
		Message: C.GoString(C.glyd_error_message(failure)),
		Facts:   facts,
	}
}
