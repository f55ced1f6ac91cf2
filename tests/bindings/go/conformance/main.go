// Conformance runs the commands of tests/bindings/cases.txt, from standard input.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"glyd"
)

// The models and sequences that it replaces are left to the collector.
type runner struct {
	ctx      context.Context
	cancel   func()
	model    *glyd.Model
	sequence *glyd.Sequence
	options  []glyd.Option
	streams  []*glyd.Stream
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func option(setting string) glyd.Option {
	switch key, value, _ := strings.Cut(setting, " "); key {
	case "max_tokens":
		return glyd.WithMaxTokens(must(strconv.Atoi(value)))
	case "max_thinking_tokens":
		return glyd.WithMaxThinkingTokens(must(strconv.Atoi(value)))
	case "temperature":
		return glyd.WithTemperature(must(strconv.ParseFloat(value, 64)))
	case "seed":
		return glyd.WithSeed(must(strconv.ParseInt(value, 10, 64)))
	case "ignore_end":
		return glyd.WithIgnoreEnd(value == "1")
	case "forbid":
		return glyd.WithBias(glyd.Token(must(strconv.Atoi(value))), math.Inf(-1))
	case "stop":
		return glyd.WithStop(value)
	case "schema":
		return glyd.WithSchema(value)
	case "tool_choice":
		return glyd.WithToolChoice(value)
	case "pooling":
		return glyd.WithPooling(glyd.Pooling(value))
	case "prompt_name":
		return glyd.WithPromptName(value)
	case "dimensions":
		return glyd.WithDimensions(must(strconv.Atoi(value)))
	case "normalize":
		return glyd.WithNormalize(value == "1")
	}
	panic("unknown option: " + setting)
}

func printLine(label, text string) {
	if text != "" {
		label += " "
	}
	fmt.Println(label + text)
}

func printTokens(label string, tokens []glyd.Token) {
	printLine(label, strings.Trim(fmt.Sprint(tokens), "[]"))
}

func describe(stream *glyd.Stream, pieces []glyd.Piece) {
	var tokens []glyd.Token
	texts := map[glyd.PieceKind]string{}
	for _, piece := range pieces {
		if piece.Token >= 0 {
			tokens = append(tokens, piece.Token)
		}
		for _, character := range piece.Text {
			if character < ' ' {
				texts[piece.Kind] += fmt.Sprint("^", character)
			} else {
				texts[piece.Kind] += string(character)
			}
		}
	}
	printTokens("tokens", tokens)
	printLine("answer", texts[glyd.PieceAnswer])
	printLine("thinking", texts[glyd.PieceThinking])
	printLine("tool_call", texts[glyd.PieceToolCall])
	calls, number := "", 0
	for _, piece := range pieces {
		if call := piece.Call; call != nil {
			if call.Number != number {
				number = call.Number
				calls += fmt.Sprintf(" %d %s %s ", number, call.ID, call.Name)
			}
			calls += call.Arguments
		}
	}
	fmt.Println("calls" + calls)
	fmt.Println("finish", stream.Finish())
	fmt.Println("reused", must(stream.Facts()).Int("reused_tokens"))
	fmt.Println("message", must(stream.Message()))
}

func (r *runner) read() error {
	defer r.drop()
	pieces, failures := make([][]glyd.Piece, len(r.streams)), make([]error, len(r.streams))
	var readers sync.WaitGroup
	for i, stream := range r.streams {
		readers.Add(1)
		go func() {
			defer readers.Done()
			for piece, err := range stream.Pieces() {
				if err == nil {
					pieces[i] = append(pieces[i], piece)
				} else if !errors.Is(err, context.Canceled) {
					failures[i] = err
				}
			}
		}()
	}
	readers.Wait()
	for i, stream := range r.streams {
		if failures[i] != nil {
			return failures[i]
		}
		describe(stream, pieces[i])
	}
	return nil
}

func (r *runner) drop() {
	for _, stream := range r.streams {
		stream.Close()
	}
	r.streams = nil
}

func (r *runner) add(stream *glyd.Stream, err error) error {
	if err == nil {
		r.streams = append(r.streams, stream)
	}
	return err
}

func (r *runner) use(sequence *glyd.Sequence, err error) error {
	if err == nil {
		r.sequence = sequence
	}
	return err
}

func (r *runner) run(command, rest string) error {
	switch command {
	case "case":
		fmt.Println("case", rest)
		r.drop()
		r.options = nil
		r.ctx, r.cancel = context.WithCancel(context.Background())
	case "load":
		model, err := glyd.Load(r.ctx, rest)
		if err != nil {
			return err
		}
		r.model = model
		fallthrough
	case "sequence":
		return r.use(r.model.NewSequence())
	case "set":
		r.options = append(r.options, option(rest))
	case "chat":
		return r.add(r.sequence.Chat(r.ctx, rest, r.options...))
	case "complete":
		return r.add(r.sequence.Complete(r.ctx, rest, r.options...))
	case "generate":
		return r.add(r.sequence.Generate(r.ctx, r.options...))
	case "take":
		tokens := make([]glyd.Token, must(strconv.Atoi(rest)))
		for i := range tokens {
			tokens[i] = must(r.streams[len(r.streams)-1].Next()).Token
		}
		printTokens("tokens", tokens)
	case "read":
		return r.read()
	case "drop":
		r.drop()
	case "cancel":
		r.cancel()
	case "compute":
		return r.sequence.Compute(r.ctx, r.options...)
	case "save":
		return r.sequence.Save(r.ctx, rest, r.options...)
	case "restore":
		return r.use(r.model.Restore(r.ctx, rest, r.options...))
	case "embed":
		embeddings, err := r.model.Embed(r.ctx, strings.Split(rest, "|"), r.options...)
		for _, embedding := range embeddings {
			fmt.Printf("vector %d:", embedding.TokenCount)
			for _, value := range embedding.Vector {
				fmt.Printf(" %08x", math.Float32bits(value))
			}
			fmt.Println()
		}
		return err
	case "held":
		tokens, err := r.sequence.Tokens()
		if err != nil {
			return err
		}
		printTokens("held", tokens)
	default:
		panic("unknown command: " + command)
	}
	return nil
}

func main() {
	var r runner
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); runtime.GC() {
		command, rest, _ := strings.Cut(lines.Text(), " ")
		if command == "" || command == "#" || command == ">" {
			continue
		}
		var failure *glyd.Error
		if err := r.run(command, rest); errors.As(err, &failure) {
			fmt.Println("error", int(failure.Code), failure.Message)
		} else if err != nil {
			panic(err)
		}
	}
}
