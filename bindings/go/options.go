package glyd

// An Option is a setting for the calls on a model or a sequence. A call passes over those that it has
// no use for, and refuses a value that is out of range. Sampling defaults are the model's own.
type Option func(*settings) error

// WithMaxTokens sets the most tokens in the reply. By default the context is the limit.
func WithMaxTokens(tokens int) Option { return setInt("max_tokens", tokens) }

// WithStop adds strings before the first of which the answer ends.
func WithStop(texts ...string) Option { return addList("stop", texts) }

// WithIgnoreEnd goes on past the model's end tokens.
func WithIgnoreEnd(on bool) Option { return setBool("ignore_end", on) }

// WithTemperature takes 0 to 100; 0 picks the likeliest token.
func WithTemperature(value float64) Option { return setFloat("temperature", value) }

// WithTopK keeps that many of the likeliest tokens; 0 keeps all.
func WithTopK(tokens int) Option { return setInt("top_k", tokens) }

// WithTopP keeps the likeliest tokens up to this total probability; 1 keeps all.
func WithTopP(value float64) Option { return setFloat("top_p", value) }

// WithMinP keeps the tokens with at least this share of the likeliest one's probability.
func WithMinP(value float64) Option { return setFloat("min_p", value) }

// WithRepetitionPenalty acts on tokens anywhere in the sequence; 1 is none.
func WithRepetitionPenalty(value float64) Option { return setFloat("repetition_penalty", value) }

// WithPresencePenalty acts on tokens that have been generated; 0 is none.
func WithPresencePenalty(value float64) Option { return setFloat("presence_penalty", value) }

// WithFrequencyPenalty acts on a token for each time that it was generated; 0 is none.
func WithFrequencyPenalty(value float64) Option { return setFloat("frequency_penalty", value) }

// WithSeed makes sampling repeatable. By default it is random.
func WithSeed(seed int64) Option { return setInt("seed", seed) }

// WithAlternatives sets how many of the likeliest tokens each piece lists, up to 20.
func WithAlternatives(tokens int) Option { return setInt("alternatives", tokens) }

// WithReuse sets whether the cache of a prompt's unchanged prefix is used, as it is by default.
func WithReuse(on bool) Option { return setBool("reuse", on) }

// WithSchema gives a JSON Schema that the answer matches, unless a limit ends it.
func WithSchema(json string) Option { return setText("schema", json) }

// WithToolChoice takes "auto" (the default); "none"; "required", for a valid call of one of the
// request's tools; or the name of the tool to call once.
func WithToolChoice(choice string) Option { return setText("tool_choice", choice) }

// WithMaxThinkingTokens closes thinking after that many tokens, so that the answer starts.
func WithMaxThinkingTokens(tokens int) Option { return setInt("max_thinking_tokens", tokens) }

// WithRawText gives a chat's text as the model wrote it, markers included, all as answer.
func WithRawText(on bool) Option { return setBool("raw_text", on) }

// WithSaveCache sets whether a saved sequence holds its cache, as it does by default.
func WithSaveCache(on bool) Option { return setBool("save_cache", on) }

// WithAddSpecial sets whether plain text gets the model's begin token, as it does by default.
func WithAddSpecial(on bool) Option { return setBool("add_special", on) }

// WithParseSpecial sets whether a special token's spelling in plain text is that token, as it is by
// default.
func WithParseSpecial(on bool) Option { return setBool("parse_special", on) }

// WithTrustMessages lets the text of chat messages become control tokens.
func WithTrustMessages(on bool) Option { return setBool("trust_messages", on) }

// WithSkipSpecial sets whether decoded text leaves special tokens out, as it does by default.
func WithSkipSpecial(on bool) Option { return setBool("skip_special", on) }

// WithBias adds bias to the token's logit in sampling. Negative infinity forbids the token.
func WithBias(token Token, bias float64) Option { return setBias(token, bias) }
