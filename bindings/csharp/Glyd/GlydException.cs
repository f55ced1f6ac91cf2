namespace Glyd;

/// <summary>
/// A failure, with a message that names its cause. Cancelled work throws <see cref="OperationCanceledException"/>
/// instead.
/// </summary>
public sealed class GlydException : Exception
{
    internal GlydException(ErrorCode code, string message, Facts? facts = null)
        : base(message) => (Code, Facts) = (code, facts ?? new Facts([]));

    internal GlydException(ErrorCode code, string what, Exception cause)
        : base($"{what}: {cause.Message}", cause) => (Code, Facts) = (code, new Facts([]));

    /// <summary>The kind of failure. Test this, since the message's wording may change.</summary>
    public ErrorCode Code { get; }

    /// <summary>The numbers in the message, such as "needed_bytes".</summary>
    public Facts Facts { get; }
}
