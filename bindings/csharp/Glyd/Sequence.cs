using System.Text;
using Glyd.Interop;

namespace Glyd;

/// <summary>
/// A list of tokens and the cache computed from it: one conversation. Its calls fail as <see cref="ErrorCode.Busy"/>
/// while another is running, or while it has a reply that is neither over nor disposed.
/// </summary>
public sealed class Sequence : IDisposable
{
    private readonly SequenceHandle _handle;

    internal Sequence(Model model, SequenceHandle handle) => (Model, _handle) = (model, handle);

    /// <summary>The model that it belongs to.</summary>
    public Model Model { get; }

    /// <summary>Gives up the sequence. A reply of it goes on running.</summary>
    public void Dispose() => _handle.Dispose();

    /// <summary>
    /// Starts the assistant's reply to a whole conversation. The request is a JSON object of chat template variables,
    /// such as <see cref="Message.ToRequest"/> makes. Only what differs from the sequence's tokens is computed.
    /// </summary>
    public Reply Chat(string request, CallOptions? options = null, CancellationToken cancellationToken = default) =>
        new(Model, options, call =>
            call.Keep(Native.glyd_chat(_handle, request, call.Options, out StreamHandle stream), stream),
            cancellationToken);

    /// <summary>Starts to continue a text, with no template.</summary>
    public Reply Complete(string text, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        byte[] bytes = Encoding.UTF8.GetBytes(text);
        return new(Model, options, call => call.Keep(
            Native.glyd_complete(_handle, bytes, (nuint)bytes.Length, call.Options, out StreamHandle stream), stream),
            cancellationToken);
    }

    /// <summary>Starts to continue the tokens that the sequence holds.</summary>
    public Reply Generate(CallOptions? options = null, CancellationToken cancellationToken = default) =>
        new(Model, options, call =>
            call.Keep(Native.glyd_generate(_handle, call.Options, out StreamHandle stream), stream),
            cancellationToken);

    /// <summary>Replaces the tokens, keeping the cache of the prefix that stays the same.</summary>
    public void Set(ReadOnlySpan<int> tokens) =>
        Calls.Check(Native.glyd_sequence_set(_handle, tokens, (nuint)tokens.Length));

    /// <summary>Adds tokens, and computes nothing yet.</summary>
    public void Append(ReadOnlySpan<int> tokens) =>
        Calls.Check(Native.glyd_sequence_append(_handle, tokens, (nuint)tokens.Length));

    /// <summary>Keeps the first <paramref name="count"/> tokens.</summary>
    public void Rewind(int count) => Calls.Check(Native.glyd_sequence_rewind(_handle, Calls.Size(count, "the count")));

    /// <summary>The prompt's tokens, and those that replies have delivered.</summary>
    public int[] GetTokens() =>
        Calls.Collect(0, (Span<int> tokens, nuint room, out nuint count) =>
            Native.glyd_sequence_tokens(_handle, tokens, room, out count));

    /// <summary>Computes the cache of every token now: to prepare a prefix for forks, or for a file.</summary>
    public void Compute(CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_compute(_handle, call.Options));
    }

    /// <summary>A second sequence that goes on exactly as this one would. They share their common cache.</summary>
    public Sequence Fork()
    {
        Calls.Check(Native.glyd_sequence_fork(_handle, out SequenceHandle fork));
        return new(Model, fork);
    }

    /// <summary>Writes the tokens and their cache, for <see cref="Model.Restore"/>.</summary>
    public void Save(string path, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_save(_handle, path, call.Options));
    }

    /// <summary>Writes the next token's logits, one for each of the vocabulary, and returns their number.</summary>
    public int GetLogits(
        Span<float> destination, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_logits(
            _handle, call.Options, Calls.NotNull(destination), (nuint)destination.Length, out nuint count));
        return (int)count;
    }

    /// <summary>
    /// Draws the next token and appends it. Bit t % 32 of mask[t / 32] allows token t, and an empty mask allows all.
    /// </summary>
    public int Sample(
        ReadOnlySpan<uint> mask = default, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_sample(_handle, mask, (nuint)mask.Length, call.Options, out int token));
        return token;
    }
}
