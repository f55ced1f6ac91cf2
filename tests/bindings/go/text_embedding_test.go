package glyd_test

import (
	"context"
	"errors"
	"testing"

	. "glyd"
)

func TestEmbed(t *testing.T) {
	model, mean := load(WithContextLength(8)), WithPooling(PoolingMean)
	defer model.Close()
	embeddings := must(model.Embed(background, []string{"a", "a\x00b"}, mean))
	equal(t, []int{embeddings[0].TokenCount, embeddings[1].TokenCount}, []int{2, 4})
	_ = append(embeddings[0].Vector, 7)
	equal(t, embeddings[1:], must(model.Embed(background, []string{"a\x00b"}, mean)))
	equal(t, len(must(model.Embed(background, nil, mean))), 0)

	texts := []string{"a", "far too long"}
	var failure *Error
	equal(t, errors.As(errorOf(model.Embed(background, texts, mean)), &failure), true)
	equal(t, failure.Code, ErrContext)
	equal(t, failure.Facts.Int("text"), 1)
	equal(t, must(model.Embed(background, texts, mean, WithTruncate(true)))[1].TokenCount, 8)
	// Two halves of one character.
	is(t, errorOf(model.Embed(background, []string{"\xc3", "\xa9"}, mean)), ErrArgument)

	cancelled, cancel := context.WithCancel(background)
	cancel()
	is(t, errorOf(model.Embed(cancelled, texts[:1], mean)), ErrCancelled, context.Canceled)
}

func TestSimilarity(t *testing.T) {
	embedding := TextEmbedding{Vector: []float32{3, 4}}
	for want, other := range map[float64][]float32{1: {6, 8}, 0.96: {4, 3}, -0.6: {-1, 0}, 0: {0, 0}} {
		equal(t, embedding.Similarity(other), want)
	}
	defer func() { equal(t, recover() != nil, true) }()
	embedding.Similarity([]float32{3, 4, 5})
}
