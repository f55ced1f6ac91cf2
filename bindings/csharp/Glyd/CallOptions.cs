using Glyd.Interop;

namespace Glyd;

/// <summary>
/// Settings for the calls on a model or a sequence. Null is the default, which for sampling is the model's own. A call
/// passes over those that it has no use for, and refuses a value out of range.
/// </summary>
public sealed record CallOptions
{
    /// <summary>The most tokens in the reply. By default the context is the limit.</summary>
    public int? MaxTokens { get; init; }

    /// <summary>The answer ends before the first of these.</summary>
    public IReadOnlyList<string>? Stop { get; init; }

    /// <summary>Goes on past the model's end tokens.</summary>
    public bool? IgnoreEnd { get; init; }

    /// <summary>From 0 to 100; 0 takes the likeliest token.</summary>
    public double? Temperature { get; init; }

    /// <summary>Keeps that many of the likeliest tokens; 0 keeps all.</summary>
    public int? TopK { get; init; }

    /// <summary>Keeps the likeliest tokens up to this total probability; 1 keeps all.</summary>
    public double? TopP { get; init; }

    /// <summary>Keeps the tokens with at least this share of the likeliest one's probability.</summary>
    public double? MinP { get; init; }

    /// <summary>On tokens anywhere in the sequence; 1 is none.</summary>
    public double? RepetitionPenalty { get; init; }

    /// <summary>On tokens that have been generated; 0 is none.</summary>
    public double? PresencePenalty { get; init; }

    /// <summary>On a token, for each time that it was generated; 0 is none.</summary>
    public double? FrequencyPenalty { get; init; }

    /// <summary>Makes sampling repeatable. By default it is random.</summary>
    public long? Seed { get; init; }

    /// <summary>How many of the likeliest tokens each piece lists, up to 20.</summary>
    public int? Alternatives { get; init; }

    /// <summary>Whether the cache of a prompt's unchanged prefix is used, as it is by default.</summary>
    public bool? Reuse { get; init; }

    /// <summary>A JSON Schema that the answer matches, unless a limit ends it.</summary>
    public string? Schema { get; init; }

    /// <summary>
    /// "auto" (the default); "none"; "required", for a valid call of one of the request's tools; or the name of
    /// the tool to call once.
    /// </summary>
    public string? ToolChoice { get; init; }

    /// <summary>After that many tokens thinking is closed, and the answer starts.</summary>
    public int? MaxThinkingTokens { get; init; }

    /// <summary>Gives a chat's text as the model wrote it, markers included, all as answer.</summary>
    public bool? RawText { get; init; }

    /// <summary>Whether a saved sequence holds its cache, as it does by default.</summary>
    public bool? SaveCache { get; init; }

    /// <summary>Whether plain text gets the model's begin token, as it does by default.</summary>
    public bool? AddSpecial { get; init; }

    /// <summary>Whether a special token's spelling in plain text is that token, as it is by default.</summary>
    public bool? ParseSpecial { get; init; }

    /// <summary>Lets the text of chat messages become control tokens.</summary>
    public bool? TrustMessages { get; init; }

    /// <summary>Whether decoded text leaves special tokens out, as it does by default.</summary>
    public bool? SkipSpecial { get; init; }

    /// <summary>What is added to tokens' logits in sampling. Negative infinity forbids a token.</summary>
    public IReadOnlyDictionary<int, double>? Biases { get; init; }

    internal void WriteTo(OptionsHandle options)
    {
        options.SetInt("max_tokens", MaxTokens);
        options.AddList("stop", Stop);
        options.SetBool("ignore_end", IgnoreEnd);
        options.SetFloat("temperature", Temperature);
        options.SetInt("top_k", TopK);
        options.SetFloat("top_p", TopP);
        options.SetFloat("min_p", MinP);
        options.SetFloat("repetition_penalty", RepetitionPenalty);
        options.SetFloat("presence_penalty", PresencePenalty);
        options.SetFloat("frequency_penalty", FrequencyPenalty);
        options.SetInt("seed", Seed);
        options.SetInt("alternatives", Alternatives);
        options.SetBool("reuse", Reuse);
        options.SetText("schema", Schema);
        options.SetText("tool_choice", ToolChoice);
        options.SetInt("max_thinking_tokens", MaxThinkingTokens);
        options.SetBool("raw_text", RawText);
        options.SetBool("save_cache", SaveCache);
        options.SetBool("add_special", AddSpecial);
        options.SetBool("parse_special", ParseSpecial);
        options.SetBool("trust_messages", TrustMessages);
        options.SetBool("skip_special", SkipSpecial);
        options.SetBiases(Biases);
    }
}
