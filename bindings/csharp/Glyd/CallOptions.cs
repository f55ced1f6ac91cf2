namespace Glyd;

/// <summary>
/// Settings for the methods of a model or a sequence. A property that is null has its default. A method ignores
/// options that it has no use for, and throws if a value is out of range.
/// </summary>
public sealed partial record CallOptions
{
    /// <summary>Values to add to tokens' logits before sampling. Negative infinity forbids a token.</summary>
    public IReadOnlyDictionary<int, double>? Biases { get; init; }
}
