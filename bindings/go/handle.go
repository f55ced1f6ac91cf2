package glyd

import (
	"runtime"
	"sync"
)

// A handle owns an object of the library. It frees it once it is closed and no call is using it.
type handle[T any] struct {
	mutex  sync.Mutex
	raw    T
	free   func()
	users  int
	closed bool
}

func newHandle[T any](raw T, free func()) *handle[T] {
	h := &handle[T]{raw: raw, free: free}
	runtime.SetFinalizer(h, (*handle[T]).close)
	return h
}

// use lends the object to call. A nil handle belongs to a zero value, which counts as closed.
func (h *handle[T]) use(call func(T) error) error {
	if h == nil || !h.enter(false) {
		return ErrClosed
	}
	defer h.leave()
	return call(h.raw)
}

func (h *handle[T]) close() {
	if h != nil && h.enter(true) {
		h.leave()
	}
}

func (h *handle[T]) enter(closing bool) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.closed {
		return false
	}
	h.users++
	h.closed = closing
	return true
}

func (h *handle[T]) leave() {
	h.mutex.Lock()
	h.users--
	last := h.closed && h.users == 0
	h.mutex.Unlock()
	if last {
		h.free()
	}
}

// get is use, for a call with a result.
func get[T, Result any](h *handle[T], call func(T) (Result, error)) (result Result, err error) {
	err = h.use(func(raw T) error {
		result, err = call(raw)
		return err
	})
	return result, err
}
