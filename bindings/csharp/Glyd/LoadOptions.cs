namespace Glyd;

/// <summary>How much of a model's weights has been read.</summary>
public readonly record struct LoadProgress
{
    /// <summary>The bytes read so far.</summary>
    public long Done { get; init; }

    /// <summary>The bytes to read in all.</summary>
    public long Total { get; init; }
}

/// <summary>
/// Settings for the methods that take a model's name. A property that is null has its default. A method throws if a
/// value is out of range.
/// </summary>
public sealed partial record LoadOptions
{
    /// <summary>
    /// Receives the model's log, one line in each call, on any thread, until the model is disposed. It must not call
    /// Glyd. An exception that it throws is traced, and then ignored.
    /// </summary>
    public Action<LogSeverity, string>? Log { get; init; }
}
