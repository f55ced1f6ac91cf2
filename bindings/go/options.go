package glyd

// A LoadOption is a setting for the functions that take a model's name. A value that is out of range
// makes that function fail.
type LoadOption func(*settings) error

// An Option is a setting for the methods of a model or a sequence. A method ignores options that it
// has no use for, and fails if a value is out of range.
type Option func(*settings) error

// WithBias adds bias to the token's logit before sampling. Negative infinity forbids the token.
func WithBias(token Token, bias float64) Option { return setBias(token, bias) }
