// Speed times greedy replies after one that warms up, and prints JSON, as ../c/speed.c does.
// The model needs no tokenizer.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"glyd"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var tokens, replies int
	if len(os.Args) == 5 {
		tokens, _ = strconv.Atoi(os.Args[3])
		replies, _ = strconv.Atoi(os.Args[4])
	}
	if tokens < 1 || replies < 1 {
		fmt.Fprintln(os.Stderr, "usage: speed MODEL DEVICE TOKENS REPLIES")
		os.Exit(2)
	}
	ctx := context.Background()
	model, err := glyd.Load(ctx, os.Args[1], glyd.WithDevice(os.Args[2]), glyd.WithDraft("none"))
	check(err)
	defer model.Close()

	var samples []float64
	var sum int64
	for range replies + 1 {
		sequence, err := model.NewSequence()
		check(err)
		check(sequence.Set([]glyd.Token{1, 2, 3, 4}))
		start, count := time.Now(), 0.0
		reply, err := sequence.Generate(ctx, glyd.WithMaxTokens(tokens), glyd.WithIgnoreEnd(true), glyd.WithTemperature(0))
		check(err)
		for piece, err := range reply.Pieces() {
			check(err)
			if piece.Token >= 0 {
				count++
				sum += int64(piece.Token)
			}
		}
		samples = append(samples, time.Since(start).Seconds()*1e3/count)
		reply.Close()
		sequence.Close()
	}
	facts, err := model.Facts()
	check(err)
	result := map[string]any{"samples": samples[1:], "token_sum": sum, "graph_launches": facts.Int("graph_launches")}
	check(json.NewEncoder(os.Stdout).Encode(result))
}
