namespace Glyd;

/// <summary>A failure, with a message that names its cause.</summary>
public sealed class GlydException : Exception
{
    internal GlydException(ErrorCode code, string message, Facts? facts = null)
        : base(message) => (Code, Facts) = (code, facts ?? new Facts([]));

    /// <summary>The sort of failure, which is stable where the message is not.</summary>
    public ErrorCode Code { get; }

    /// <summary>The message's figures, such as "needed_bytes".</summary>
    public Facts Facts { get; }
}
