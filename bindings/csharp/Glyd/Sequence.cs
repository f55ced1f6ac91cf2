using System.Text;
using Glyd.Interop;

namespace Glyd;

/// <summary>
/// The tokens of one conversation, together with their KV cache. Its calls fail as <see cref="ErrorCode.Busy"/> while
/// another is running, or while it has a reply that is neither finished nor disposed.
/// </summary>
public sealed class Sequence : IDisposable
{
    private readonly SequenceHandle _handle;

    internal Sequence(Model model, SequenceHandle handle) => (Model, _handle) = (model, handle);

    /// <summary>The model that it belongs to.</summary>
    public Model Model { get; }

    /// <summary>Releases the sequence. If it has a reply, that keeps running.</summary>
    public void Dispose() => _handle.Dispose();

    /// <summary>
    /// Starts the assistant's reply to a conversation. The request is a JSON object of chat template variables, such as
    /// <see cref="Message.ToRequest"/> makes, and holds the whole conversation. The KV cache of the prefix that the
    /// sequence already holds is reused.
    /// </summary>
    public Reply Chat(string request, CallOptions? options = null, CancellationToken cancellationToken = default) =>
        new(Model, options, call =>
            call.Keep(Native.glyd_chat(_handle, request, call.Options, out StreamHandle stream), stream),
            cancellationToken);

    /// <summary>Starts generating a continuation of a text, with no chat template.</summary>
    public Reply Complete(string text, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        byte[] bytes = Encoding.UTF8.GetBytes(text);
        return new(Model, options, call => call.Keep(
            Native.glyd_complete(_handle, bytes, (nuint)bytes.Length, call.Options, out StreamHandle stream), stream),
            cancellationToken);
    }

    /// <summary>Starts generating a continuation of the tokens that the sequence holds.</summary>
    public Reply Generate(CallOptions? options = null, CancellationToken cancellationToken = default) =>
        new(Model, options, call =>
            call.Keep(Native.glyd_generate(_handle, call.Options, out StreamHandle stream), stream),
            cancellationToken);

    /// <summary>Replaces the tokens, and keeps the KV cache of the prefix that is unchanged.</summary>
    public void Set(ReadOnlySpan<int> tokens) =>
        Calls.Check(Native.glyd_sequence_set(_handle, tokens, (nuint)tokens.Length));

    /// <summary>Adds tokens at the end, without running the model.</summary>
    public void Append(ReadOnlySpan<int> tokens) =>
        Calls.Check(Native.glyd_sequence_append(_handle, tokens, (nuint)tokens.Length));

    /// <summary>Keeps the first <paramref name="count"/> tokens.</summary>
    public void Rewind(int count) => Calls.Check(Native.glyd_sequence_rewind(_handle, Calls.Size(count, "the count")));

    /// <summary>Returns the prompt's tokens, followed by the reply's tokens that have been read.</summary>
    public int[] GetTokens() =>
        Calls.Collect(0, (Span<int> tokens, nuint room, out nuint count) =>
            Native.glyd_sequence_tokens(_handle, tokens, room, out count));

    /// <summary>
    /// Prefills the sequence: it computes the KV cache of every token now. Use it to prepare a prefix that you will
    /// fork or save.
    /// </summary>
    public void Compute(CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_compute(_handle, call.Options));
    }

    /// <summary>
    /// Creates a copy that continues exactly as this sequence would. The two share the KV cache of their common tokens.
    /// </summary>
    public Sequence Fork()
    {
        Calls.Check(Native.glyd_sequence_fork(_handle, out SequenceHandle fork));
        return new(Model, fork);
    }

    /// <summary>Writes the tokens and their KV cache to a file, for <see cref="Model.Restore"/>.</summary>
    public void Save(string path, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_save(_handle, path, call.Options));
    }

    /// <summary>
    /// Writes the next token's logits, one for each token in the vocabulary, and returns their number.
    /// </summary>
    public int GetLogits(
        Span<float> destination, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_logits(
            _handle, call.Options, Calls.NotNull(destination), (nuint)destination.Length, out nuint count));
        return (int)count;
    }

    /// <summary>
    /// Samples the next token and appends it. Token t is allowed if bit t % 32 of mask[t / 32] is set. An empty mask
    /// allows every token.
    /// </summary>
    public int Sample(
        ReadOnlySpan<uint> mask = default, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_sample(_handle, mask, (nuint)mask.Length, call.Options, out int token));
        return token;
    }

    internal void SaveChat(string request, string path, CallOptions? options, CancellationToken token)
    {
        using var call = Call.With(options, token);
        call.Check(Native.glyd_chat_save(_handle, request, path, call.Options));
    }
}
