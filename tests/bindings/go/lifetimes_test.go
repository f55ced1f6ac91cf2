package glyd_test

// Contexts, callbacks, Close and the collector.

import (
	"context"
	"errors"
	"io"
	"math/rand"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "glyd"
)

// endless starts a reply whose prompt alone takes a while.
func endless(ctx context.Context, sequence *Sequence, options ...Option) *Stream {
	return must(sequence.Complete(ctx, strings.Repeat("a", 2000), greedy(2000, options...)...))
}

// hold keeps the model's thread in a wake-up, so that no reply advances until release is called.
func hold(model *Model) (release func()) {
	entered, gate := make(chan bool), make(chan bool)
	wake := WithWake(sync.OnceFunc(func() { close(entered); <-gate }))
	holder := must(must(model.NewSequence()).Complete(background, "a", greedy(1, wake)...))
	<-entered
	return func() { close(gate); holder.Close() }
}

func lastError(stream *Stream) (last error) {
	for _, last = range stream.Pieces() {
	}
	return last
}

func TestProgressReachesTheTotalAndMayCancel(t *testing.T) {
	var done, total int64
	load(WithProgress(func(d, t int64) { done, total = d, t }))
	equal(t, done > 0 && done == total, true)

	ctx, cancel := context.WithCancel(background)
	defer cancel()
	is(t, errorOf(Load(ctx, tiny, WithProgress(func(_, _ int64) { cancel() }))), ErrCancelled, context.Canceled)
}

func TestPanicInProgressReachesTheCaller(t *testing.T) {
	defer func() { equal(t, recover(), "in progress") }()
	load(WithProgress(func(_, _ int64) { panic("in progress") }))
}

func TestOtherPanicsGoNoFurther(t *testing.T) {
	var lines atomic.Int32
	model := load(WithLog(func(LogLevel, string) { lines.Add(1); panic("in the log") }))
	options := greedy(2, WithWake(func() { panic("in the wake-up") }))
	is(t, lastError(must(must(model.NewSequence()).Complete(background, "a", options...))), nil)
	equal(t, lines.Load() > 0, true)
}

func TestModelOutlivesTheContextOfItsLoad(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	model := must(Load(ctx, tiny))
	cancel()
	is(t, lastError(must(must(model.NewSequence()).Complete(background, "a", greedy(2)...))), nil)
}

func TestDeadline(t *testing.T) {
	model := load()
	defer hold(model)()
	sequence := must(model.NewSequence())
	ctx, cancel := context.WithTimeout(background, time.Millisecond)
	defer cancel()
	is(t, lastError(endless(ctx, sequence)), ErrCancelled, context.DeadlineExceeded)
}

func TestLeavingTheLoopFreesTheSequence(t *testing.T) {
	sequence := must(load().NewSequence())
	stream := must(sequence.Complete(background, "a", greedy(4000)...))
	for range stream.Pieces() {
		break
	}
	equal(t, stream.Finish(), FinishCancelled)
	equal(t, len(must(sequence.Tokens())), 3)
}

func TestEventLoop(t *testing.T) {
	news := make(chan bool, 1)
	wake := WithWake(func() {
		select {
		case news <- true:
		default:
		}
	})
	stream := must(must(load().NewSequence()).Complete(background, "a", greedy(20, wake)...))
	for pieces := 0; ; {
		switch _, err := stream.NextWithin(0); err {
		case nil:
			pieces++
		case ErrNotYet:
			<-news
		default:
			equal(t, []any{err, pieces}, []any{io.EOF, 20})
			return
		}
	}
}

func TestUnloadFailsTheStream(t *testing.T) {
	model := load()
	release := hold(model)
	stream := endless(background, must(model.NewSequence()))
	go func() {
		for errorOf(model.NewSequence()) == nil {
			runtime.Gosched()
		}
		release()
	}()
	is(t, model.Unload(), nil)
	is(t, lastError(stream), ErrUnloaded)
	equal(t, stream.Finish(), FinishError)
}

func TestUseAfterClose(t *testing.T) {
	model := load()
	sequence := must(model.NewSequence())
	stream := must(sequence.Complete(background, "a", greedy(2)...))
	is(t, errors.Join(model.Close(), model.Close(), sequence.Close(), sequence.Close()), nil)
	must(stream.Next())
	is(t, errors.Join(stream.Close(), stream.Close(), new(Stream).Close()), nil)
	for _, err := range []error{
		errorOf(model.NewSequence()), errorOf(model.Tokenize("a")), model.Unload(), sequence.Append(1),
		errorOf(sequence.Generate(background)), lastError(stream), errorOf(stream.Message()), new(Model).Unload(),
	} {
		is(t, err, ErrClosed)
	}
}

func TestCloseWakesTheOneReader(t *testing.T) {
	model := load()
	defer hold(model)()
	stream := endless(background, must(model.NewSequence()))
	results := make(chan error)
	for range 2 {
		go func() { results <- errorOf(stream.Next()) }()
	}
	is(t, <-results, ErrBusy)
	stream.Close()
	is(t, <-results, ErrClosed)
}

func TestWatchingAStreamDoesNotFailItsReader(t *testing.T) {
	model := load()
	release := hold(model)
	stream := endless(background, must(model.NewSequence()))
	defer stream.Close()
	results := make(chan error)
	go func() { results <- errorOf(stream.Next()) }()
	// The pauses make the calls overlap. Any order of them must succeed.
	time.Sleep(20 * time.Millisecond)
	go func() { results <- errorOf(stream.Facts()) }()
	go func() { results <- errorOf(stream.Message()) }()
	time.Sleep(20 * time.Millisecond)
	release()
	is(t, errors.Join(<-results, <-results, <-results), nil)
}

func TestCloseDuringCalls(t *testing.T) {
	for range 10 {
		model := load()
		sequence := must(model.NewSequence())
		stream := endless(background, sequence, WithWake(func() {}))
		// The reply may also be over before it is closed.
		read := func() {
			err := lastError(stream)
			equal(t, err == nil || err == ErrClosed || errors.Is(err, ErrBusy), true)
		}
		var work sync.WaitGroup
		for _, job := range []func(){
			read,
			read,
			func() {
				for errorOf(model.Facts()) == nil {
				}
			},
			func() { time.Sleep(time.Millisecond); stream.Close(); model.Close(); sequence.Close() },
		} {
			work.Add(1)
			go func() { defer work.Done(); job() }()
		}
		work.Wait()
	}
}

// A callback's closure is held until the library's object is freed, so its finalizer shows that.
func TestCollectorFreesInAnyOrder(t *testing.T) {
	var held atomic.Int32
	witness := func() *[32]byte {
		object := new([32]byte)
		held.Add(1)
		runtime.SetFinalizer(object, func(*[32]byte) { held.Add(-1) })
		return object
	}
	random := rand.New(rand.NewSource(1))
	for range 12 {
		inLog, inWake := witness(), witness()
		model := load(WithLog(func(LogLevel, string) { runtime.KeepAlive(inLog) }))
		sequence := must(model.NewSequence())
		stream := endless(background, sequence, WithWake(func() { runtime.KeepAlive(inWake) }))
		objects := []io.Closer{model, sequence, stream}
		for _, index := range random.Perm(3)[:random.Intn(3)] {
			objects[index].Close()
		}
	}
	for start := time.Now(); held.Load() > 0 && time.Since(start) < time.Minute; {
		runtime.GC()
	}
	equal(t, held.Load(), 0)
}
