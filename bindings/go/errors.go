package glyd

// #include <glyd.h>
import "C"

import (
	"errors"
	"strconv"
)

// Error makes a Code a target for [errors.Is].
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
	Facts   Facts  // the numbers in the message, such as "needed_bytes"
	cause   error
}

func (e *Error) Error() string { return "glyd: " + e.Message }

// Is reports whether target is the error's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

// Unwrap returns the error of the context.Context, if the code is [ErrCancelled]. Otherwise it
// returns that of encoding/json, if there is one.
func (e *Error) Unwrap() error { return e.cause }

func wrap(code Code, what string, cause error) error {
	return &Error{Code: code, Message: what + ": " + cause.Error(), cause: cause}
}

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
