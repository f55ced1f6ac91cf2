package glyd

// #include <glyd.h>
import "C"

import "context"

// A cancellation is the library's, triggered by a context.
type cancellation struct {
	ctx    context.Context
	handle *handle[*C.glyd_cancel]
	detach func() bool
}

func newCancellation(ctx context.Context, options *C.glyd_options) (*cancellation, error) {
	var raw *C.glyd_cancel
	if err := check(C.glyd_cancel_new(&raw)); err != nil {
		return nil, err
	}
	c := &cancellation{ctx: ctx, handle: newHandle(raw, func() { C.glyd_cancel_free(raw) })}
	if err := check(C.glyd_options_set_cancel(options, raw)); err != nil {
		return nil, err
	}
	c.detach = context.AfterFunc(ctx, c.trigger)
	c.poll()
	return c, nil
}

func (c *cancellation) trigger() {
	// Once it is closed, there is no work left to stop.
	_ = c.handle.use(func(raw *C.glyd_cancel) error {
		C.glyd_cancel_trigger(raw)
		return nil
	})
}

// poll acts on a context that is done without waiting for AfterFunc's goroutine.
func (c *cancellation) poll() {
	if c.ctx.Err() != nil {
		c.trigger()
	}
}

// explain gives a cancelled call's error the context's as its cause.
func (c *cancellation) explain(err error) error {
	if failure, ok := err.(*Error); ok && failure.Code == ErrCancelled {
		failure.cause = c.ctx.Err()
	}
	return err
}

func (c *cancellation) close() {
	c.detach()
	c.handle.close()
}
