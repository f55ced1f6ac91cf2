package glyd

// #include "callbacks.h"
import "C"

import (
	"log"
	"runtime/cgo"
)

// WithProgress calls report with the bytes read so far and their total, on the calling goroutine.
// It must not call this package. If it panics, the work stops, and the panic resumes once the
// library has returned.
func WithProgress(report func(done, total int64)) LoadOption {
	return func(s *settings) error {
		if report == nil {
			return nil
		}
		return check(C.glydgo_on_progress(s.raw, s.register(func(done, total int64) {
			defer func() {
				if value := recover(); value != nil {
					s.panicked = value
					s.cancel.trigger()
				}
			}()
			if s.panicked == nil {
				report(done, total)
			}
			s.cancel.poll()
		})))
	}
}

// WithLog calls write with each line of the model's log, on any goroutine, until the model is
// closed. It must not call this package. If it panics, the panic is logged and then ignored.
func WithLog(write func(level LogLevel, line string)) LoadOption {
	return func(s *settings) error {
		if write == nil {
			return nil
		}
		return check(C.glydgo_on_log(s.raw, s.register(write)))
	}
}

// WithWake calls wake on any goroutine when a stream has a new piece or has finished, so that an
// event loop can call [Stream.NextWithin] with no wait. It must not block or call this package. If
// it panics, the panic is logged and then ignored.
func WithWake(wake func()) Option {
	return func(s *settings) error {
		if wake == nil {
			return nil
		}
		return check(C.glydgo_on_wake(s.raw, s.register(wake)))
	}
}

//export glydgoProgress
func glydgoProgress(handle C.uintptr_t, done, total C.int64_t) {
	cgo.Handle(handle).Value().(func(int64, int64))(int64(done), int64(total))
}

//export glydgoLog
func glydgoLog(handle C.uintptr_t, level C.int32_t, line *C.char) {
	defer containPanic()
	cgo.Handle(handle).Value().(func(LogLevel, string))(LogLevel(level), C.GoString(line))
}

//export glydgoWake
func glydgoWake(handle C.uintptr_t) {
	defer containPanic()
	cgo.Handle(handle).Value().(func())()
}

// A panic that unwound the library's frames would leave its locks held.
func containPanic() {
	if value := recover(); value != nil {
		log.Print("glyd: a callback panicked: ", value)
	}
}
