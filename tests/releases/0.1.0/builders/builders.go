// Builders names each option as release 0.1.0 did. It only has to compile.
package main

import . "glyd"

var _ = []LoadOption{
	WithLayout(LayoutAuto), WithLayout(LayoutBF16), WithLayout(Layout12Bit), WithLayout(LayoutSmallest),
	WithEmbedding(EmbeddingAuto), WithEmbedding(EmbeddingDevice), WithEmbedding(EmbeddingHost),
	WithDevice("cpu"), WithMatmul(MatmulGlyd), WithMatmul(MatmulCuBLASLt), WithGraph(false),
	WithFallback("down", "layers.3.down"), WithMaxCapability(int(80)), WithThreads(int(1)),
	WithContextLength(int(64)), WithChunk(int(8)), WithMemoryBudget(int64(1)), WithRoundToBF16(true),
	WithDraft("lookup"), WithOverwrite(true),
	WithProgress(func(done, total int64) {}), WithLog(func(LogLevel, string) {}),
}

var _ = []Option{
	WithMaxTokens(int(1)), WithStop(".", "\n"), WithIgnoreEnd(true), WithSeed(int64(1)),
	WithTemperature(float64(1)), WithTopK(int(1)), WithTopP(float64(1)), WithMinP(float64(0)),
	WithRepetitionPenalty(float64(1)), WithPresencePenalty(float64(0)), WithFrequencyPenalty(float64(0)),
	WithBias(Token(1), float64(1)), WithAlternatives(int(1)), WithReuse(false), WithSchema("{}"),
	WithToolChoice("required"), WithMaxThinkingTokens(int(1)), WithRawText(true), WithSaveCache(false),
	WithAddSpecial(false), WithParseSpecial(false), WithTrustMessages(true), WithSkipSpecial(false),
	WithWake(func() {}),
}

func main() {}
