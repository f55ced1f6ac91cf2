// Speed prints the tokens a second of greedy decoding, the median of five replies. The model needs
// no tokenizer.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"glyd"
)

const runs = 5

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	count, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	if len(os.Args) != 3 || count < 1 {
		fmt.Fprintln(os.Stderr, "usage: speed MODEL TOKENS")
		os.Exit(2)
	}
	ctx := context.Background()
	model, err := glyd.Load(ctx, os.Args[1])
	check(err)
	defer model.Close()

	var rates []float64
	var sum int64
	for range runs + 1 {
		sequence, err := model.NewSequence()
		check(err)
		check(sequence.Set([]glyd.Token{1, 2, 3, 4}))
		start, pieces := time.Now(), 0.0
		reply, err := sequence.Generate(ctx, glyd.WithMaxTokens(count), glyd.WithIgnoreEnd(true), glyd.WithTemperature(0))
		check(err)
		for piece, err := range reply.Pieces() {
			check(err)
			pieces++
			sum += int64(piece.Token)
		}
		rates = append(rates, pieces/time.Since(start).Seconds())
		reply.Close()
		sequence.Close()
	}
	slices.Sort(rates[1:]) // the first warms up
	facts, err := model.Facts()
	check(err)
	fmt.Printf("%.1f tokens a second; graph launches %d; sum of tokens %d\n", rates[1+runs/2], facts.Int("graph_launches"), sum)
}
