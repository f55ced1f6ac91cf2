package glyd

// #include <glyd.h>
import "C"

import (
	"context"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"
)

// A Stream is a reply that is being generated. It has one reader at a time: an overlapping read
// fails with [ErrBusy]. Facts and Message wait for a read that is under way.
type Stream struct {
	handle  *handle[*C.glyd_stream]
	cancel  *cancellation
	model   *Model     // so that the collector does not end the model's log
	reading sync.Mutex // a second reader would free the piece that the first is copying
	calling sync.Mutex // the library would refuse a read that overlaps Facts or Message
	finish  atomic.Int32
	closed  atomic.Bool
}

func (q *Sequence) start(
	ctx context.Context, options []Option,
	call func(*C.glyd_sequence, *settings, **C.glyd_stream) *C.glyd_error,
) (*Stream, error) {
	return applyTo(ctx, q.handle, options, func(sequence *C.glyd_sequence, s *settings) (*Stream, error) {
		var raw *C.glyd_stream
		if err := check(call(sequence, s, &raw)); err != nil {
			return nil, err
		}
		s.kept = true
		free := func() {
			C.glyd_stream_free(raw)
			s.release()
		}
		return &Stream{handle: newHandle(raw, free), cancel: s.cancel, model: q.model}, nil
	})
}

// Close stops the reply, and makes a read that is waiting return. It returns nil.
func (r *Stream) Close() error {
	r.closed.Store(true)
	if r.cancel != nil {
		r.cancel.trigger()
	}
	r.handle.close()
	return nil
}

// Pieces yields the rest of the reply, and then its error if it fails or its context is done.
// Leaving the loop early stops the reply and frees the sequence for other calls.
func (r *Stream) Pieces() iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		for {
			piece, err := r.Next()
			if err != nil {
				if err != io.EOF {
					yield(Piece{}, err)
				}
				return
			}
			if !yield(piece, nil) {
				r.stop()
				return
			}
		}
	}
}

// The library lets go of the sequence at the read that finds the reply cancelled.
func (r *Stream) stop() {
	r.cancel.trigger()
	for err := error(nil); err == nil; {
		_, err = r.Next()
	}
}

// Next waits for the next piece. After the last one it returns [io.EOF].
func (r *Stream) Next() (Piece, error) { return r.wait(C.GLYD_FOREVER) }

// NextWithin is like [Stream.Next], but returns [ErrNotYet] after timeout, which may be zero.
func (r *Stream) NextWithin(timeout time.Duration) (Piece, error) {
	if timeout <= 0 {
		return r.wait(0)
	}
	return r.wait(C.int64_t((timeout-1)/time.Millisecond + 1))
}

func (r *Stream) wait(milliseconds C.int64_t) (Piece, error) {
	return get(r.handle, func(raw *C.glyd_stream) (Piece, error) {
		if !r.reading.TryLock() {
			return Piece{}, &Error{Code: ErrBusy, Message: "another call is using the stream"}
		}
		defer r.reading.Unlock()
		r.calling.Lock()
		defer r.calling.Unlock()
		r.cancel.poll()
		var piece *C.glyd_piece
		err := check(C.glyd_stream_next(raw, milliseconds, &piece))
		r.finish.Store(int32(C.glyd_stream_finish(raw)))
		switch finish := r.Finish(); {
		case err != nil:
			return Piece{}, err
		case piece != nil:
			return copyPiece(piece), nil
		case finish == FinishNone:
			return Piece{}, ErrNotYet
		case finish != FinishCancelled:
			return Piece{}, io.EOF
		case r.closed.Load():
			return Piece{}, ErrClosed
		default:
			return Piece{}, r.cancel.explain(&Error{Code: ErrCancelled, Message: "the reply was cancelled"})
		}
	})
}

// Finish says why the reply is over. Only reading changes it.
func (r *Stream) Finish() Finish { return Finish(r.finish.Load()) }

// Facts returns token counts, times and the seed.
func (r *Stream) Facts() (Facts, error) {
	return get(r.handle, func(raw *C.glyd_stream) (Facts, error) {
		r.calling.Lock()
		defer r.calling.Unlock()
		var facts *C.glyd_facts
		err := check(C.glyd_stream_facts(raw, &facts))
		return takeFacts(facts, err)
	})
}

// Message returns the pieces that have been read so far as the assistant's message in JSON, with
// its tool calls parsed. Add it unchanged to the messages of the next request.
func (r *Stream) Message() (string, error) {
	return get(r.handle, func(raw *C.glyd_stream) (string, error) {
		r.calling.Lock()
		defer r.calling.Unlock()
		return collectText(0, func(out *C.char, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_stream_message(raw, out, room, count)
		})
	})
}
