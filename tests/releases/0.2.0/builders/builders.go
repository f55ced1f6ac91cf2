// Builders names each option that release 0.2.0 added, as it did. It only has to compile.
package main

import . "glyd"

var _ = []LoadOption{WithOffload(true), WithKeptTokens(int(1)), WithMeasureSpeed(true)}

var _ = []Option{
	WithCacheScope("a"), WithDropTurns(true),
	WithPooling(PoolingMean), WithPooling(PoolingLast), WithPooling(PoolingFirst),
	WithPromptName("query"), WithTruncate(true), WithDimensions(int(1)), WithNormalize(true),
}

func main() {}
