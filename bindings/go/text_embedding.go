package glyd

// #include <stdlib.h>
// #include <glyd.h>
import "C"

import (
	"context"
	"fmt"
	"math"
	"strings"
	"unsafe"
)

// A TextEmbedding is a text's meaning as a vector, from [Model.Embed].
type TextEmbedding struct {
	_      growable
	Vector []float32
	// TokenCount is how many tokens the model read, including its prompt and special tokens.
	TokenCount int
}

// Similarity returns the cosine similarity to another vector of the same model, from -1 to 1. Texts
// that are closer in meaning score higher. It is 0 if either vector is all zeros. It panics if the
// vectors differ in size.
func (e TextEmbedding) Similarity(other []float32) float64 {
	if len(e.Vector) != len(other) {
		panic(fmt.Sprintf("glyd: the vectors differ in size: %d and %d", len(e.Vector), len(other)))
	}
	lengths := math.Sqrt(dot(e.Vector, e.Vector) * dot(other, other))
	return max(-1, min(1, dot(e.Vector, other)/max(lengths, math.SmallestNonzeroFloat64)))
}

func dot(left, right []float32) (sum float64) {
	for i, value := range left {
		sum += float64(value) * float64(right[i])
	}
	return sum
}

// Embed returns an embedding for each text, in their order. If a text is refused, the error's fact
// "text" is its index.
func (m *Model) Embed(ctx context.Context, texts []string, options ...Option) ([]TextEmbedding, error) {
	// In C's memory, since C may not be lent an array of pointers to Go's.
	joined := unsafe.Pointer(C.CString(strings.Join(texts, "")))
	defer C.free(joined)
	starts, lengths := make([]*C.char, len(texts)), make([]C.size_t, len(texts))
	offset := 0
	for i, text := range texts {
		starts[i], lengths[i] = (*C.char)(unsafe.Add(joined, offset)), C.size_t(len(text))
		offset += len(text)
	}
	tokenCounts := make([]C.size_t, len(texts))
	values, err := applyTo(ctx, m.handle, options, func(raw *C.glyd_model, s *settings) ([]float32, error) {
		return collect[float32](0, func(out *C.float, room C.size_t, count *C.size_t) *C.glyd_error {
			return C.glyd_embed(raw, first[*C.char](starts), first[C.size_t](lengths), length(texts),
				first[C.size_t](tokenCounts), s.raw, out, room, count)
		})
	})
	if err != nil {
		return nil, err
	}
	embeddings := make([]TextEmbedding, len(texts))
	for i := range embeddings {
		size := len(values) / len(texts)
		// With no spare capacity, so that an append cannot overwrite the next vector.
		embeddings[i] = TextEmbedding{Vector: values[i*size:][:size:size], TokenCount: int(tokenCounts[i])}
	}
	return embeddings, nil
}
