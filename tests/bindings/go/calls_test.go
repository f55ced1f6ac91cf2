package glyd_test

// The calls that the conformance cases leave out.

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "glyd"
)

const tiny = "../../data/chat_model"

var background = context.Background()

// Collections are forced throughout, so that memory which C still uses would be freed under it.
func TestMain(m *testing.M) {
	go func() {
		for range time.Tick(2 * time.Millisecond) {
			runtime.GC()
		}
	}()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
}

// tempDir removes its own files, because Wine 8 lacks the call with which os.RemoveAll does so.
func tempDir(t *testing.T) string {
	folder := t.TempDir()
	t.Cleanup(func() {
		for _, pattern := range []string{"*/*", "*", "."} {
			for _, path := range must(filepath.Glob(filepath.Join(folder, pattern))) {
				is(t, os.Remove(path), nil)
			}
		}
	})
	return folder
}

func load(options ...LoadOption) *Model {
	return must(Load(background, tiny, append(options, WithDevice("cpu"))...))
}

func greedy(tokens int, more ...Option) []Option {
	return append(more, WithTemperature(0), WithIgnoreEnd(true), WithMaxTokens(tokens))
}

func TestMachine(t *testing.T) {
	devices := must(Devices())
	equal(t, devices[len(devices)-1].Text("device"), "cpu")
	equal(t, must(SystemFacts())["driver_version"] != nil, true)
	equal(t, strings.Count(Version(), "."), 2)
}

func TestEveryLoadOption(t *testing.T) {
	for _, layout := range []Layout{LayoutBF16, Layout12Bit, LayoutSmallest} {
		equal(t, must(Estimate(tiny, WithLayout(layout), WithFallback("down"))).Text("layout"), string(layout))
	}
	model := load(WithEmbedding(EmbeddingAuto), WithMatmul(MatmulGlyd), WithGraph(false),
		WithMaxCapability(80), WithThreads(1), WithContextLength(128), WithChunk(16), WithMemoryBudget(1<<33),
		WithRoundToBF16(true), WithDraft("lookup"), WithOverwrite(true), WithProgress(nil), WithLog(nil))
	facts := must(model.Facts())
	equal(t, facts.Int("context"), 128)
	equal(t, facts.CPUReason(), CPURequested)
	equal(t, facts.Float("load_seconds") > 0, true)
	equal(t, strings.Contains(must(model.Draw()), "digraph"), true)

	err := must(model.NewSequence()).Set(make([]Token, 129))
	is(t, err, ErrContext)
	equal(t, errors.Is(err, ErrArgument), false)
	equal(t, err.(*Error).Facts.Int("tokens"), 129)
}

func TestEverySamplingOption(t *testing.T) {
	sequence := must(load().NewSequence())
	stream := must(sequence.Complete(background, "a", greedy(1, WithTopK(5), WithTopP(0.9), WithMinP(0.1),
		WithRepetitionPenalty(1.1), WithPresencePenalty(0.1), WithFrequencyPenalty(0.1), WithReuse(false),
		WithRawText(true), WithSaveCache(false), WithAlternatives(3), WithBias(0, 1000), WithWake(nil))...))
	piece := must(stream.Next())
	equal(t, []any{piece.Token, piece.Text, len(piece.Alternatives)}, []any{Token(0), "\x00", 3})
	equal(t, piece.LogProbability < 0 && piece.LogProbability <= piece.Alternatives[0].LogProbability, true)
	is(t, errorOf(sequence.Generate(background, WithTopP(2))), ErrArgument)
	is(t, errorOf(sequence.Generate(background, WithStop(""))), ErrArgument)
}

func TestTextStaysText(t *testing.T) {
	model := must(LoadTokenizer(background, tiny))
	text := strings.Repeat("\"\\ \x00\n\x1f é 🦙 <|end|>", 100)
	request := Request(System("s"), User(text), Assistant("a"))
	equal(t, must(model.RenderChat(request)), "<|begin|>system: s<|end|>user: "+text+"<|end|>assistant: a<|end|>assistant: ")
	equal(t, len(must(model.TokenizeChat(request)))-len(must(model.TokenizeChat(request, WithTrustMessages(true)))), 600)
	equal(t, Request(), `{"messages":[]}`)

	tokens := must(model.Tokenize(text, WithAddSpecial(false), WithParseSpecial(false)))
	equal(t, len(tokens), len(text))
	equal(t, must(model.Detokenize(tokens)), text)
	equal(t, must(model.Detokenize([]Token{256}, WithSkipSpecial(false))), "<|begin|>")
	equal(t, must(model.Detokenize(nil)), "")
	equal(t, must(model.TokenBytes(200)), []byte{200})
}

func TestNulThatWouldCutAName(t *testing.T) {
	is(t, errorOf(Load(background, tiny+"\x00x")), ErrArgument)
	is(t, errorOf(Load(background, tiny, WithDraft("lookup\x00x"))), ErrArgument)
}

func TestDrivingTheLoop(t *testing.T) {
	model := load()
	sequence := must(model.NewSequence())
	is(t, errors.Join(sequence.Set([]Token{5, 6, 9}), sequence.Rewind(2), sequence.Append(7)), nil)
	is(t, sequence.Rewind(-1), ErrArgument)
	logits := must(sequence.Logits(background))
	equal(t, logits, must(model.Logits(background, []Token{5, 6, 7}, 3))[2*259:])
	equal(t, len(must(model.Score(background, []Token{5, 6, 7}))), 2)

	fork := must(sequence.Fork())
	equal(t, logits[must(sequence.Sample(background, nil, greedy(1)...))], slices.Max(logits))
	must(fork.Sample(background, []uint32{1: 2, 8: 0}))
	equal(t, must(fork.Tokens()), []Token{5, 6, 7, 33})
}

func TestGoroutinesForkOneSequence(t *testing.T) {
	prefix, tokens := must(load().NewSequence()), slices.Repeat([]Token{5}, 100)
	is(t, errors.Join(prefix.Set(tokens), prefix.Compute(background)), nil)
	var group sync.WaitGroup
	for range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			for range 200 {
				fork := must(prefix.Fork())
				equal(t, must(fork.Tokens()), tokens)
				fork.Close()
			}
		}()
	}
	group.Wait()
}

func TestCachedModelsAndTheirFiles(t *testing.T) {
	equal(t, must(CachedModels()), []string{"some/partial", "some/tiny"})
	equal(t, must(ModelFiles("some/tiny")).Int("has_weights"), 1)
	equal(t, must(ModelFiles("some/partial")).Int("has_weights"), 0)
	is(t, errorOf(ModelFiles("some/other")), ErrNotFound)
}

func TestPackVerifyUnpack(t *testing.T) {
	packed, restored := filepath.Join(tempDir(t), "packed"), filepath.Join(tempDir(t), "restored")
	equal(t, must(Pack(background, tiny, packed)).Float("bits_per_weight") < 16, true)
	equal(t, must(Verify(background, packed)).Int("ok"), 1)
	must(Unpack(background, packed, restored))
	weights := func(folder string) []byte { return must(os.ReadFile(folder + "/model.safetensors")) }
	equal(t, bytes.Equal(weights(restored), weights(tiny)), true)
}
