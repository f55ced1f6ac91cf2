using Glyd.Interop;

namespace Glyd;

/// <summary>Weights on a device, a tokenizer and a chat template. It serves any number of threads at once.</summary>
public sealed partial class Model : IDisposable
{
    private readonly ModelHandle _handle;

    private Model(ModelHandle handle) => _handle = handle;

    /// <summary>Releases the handle. The model stays loaded until its sequences and replies are disposed too.</summary>
    public void Dispose() => _handle.Dispose();

    /// <summary>
    /// Frees the weights and every KV cache now, even if the model is still in use. Tokenizing and rendering chats
    /// still work.
    /// </summary>
    public void Unload() => Native.glyd_model_unload(_handle);

    /// <summary>Returns a snapshot of the model's device, layout, memory use and counters.</summary>
    public Facts GetFacts() => Facts.Take(Native.glyd_model_facts(_handle, out nint facts), facts);

    /// <summary>Returns a diagram of the decode step, in Graphviz's DOT language.</summary>
    public string Draw() =>
        Calls.CollectText(0, (Span<byte> text, nuint room, out nuint count) =>
            Native.glyd_model_draw(_handle, text, room, out count));

    /// <summary>Creates a chat that starts with these messages, such as a system message, or with none.</summary>
    public Chat CreateChat(params Message[] messages)
    {
        var chat = new Chat(CreateSequence());
        chat.Messages.AddRange(messages);
        return chat;
    }

    /// <summary>
    /// Opens a file that <see cref="Chat.Save"/> wrote, in any language. If the file's KV cache is of no use to this
    /// model, the next reply computes it again.
    /// </summary>
    public Chat RestoreChat(string path, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_chat_restore(_handle, path, call.Options, out SequenceHandle sequence, out nint facts));
        var chat = new Chat(new(this, sequence));
        try
        {
            RequestReader.Read(Facts.Take(0, facts).GetString("request")!, chat);
            return chat;
        }
        catch
        {
            chat.Dispose();
            throw;
        }
    }

    /// <summary>Creates an empty sequence. Keep one for each conversation.</summary>
    public Sequence CreateSequence()
    {
        Calls.Check(Native.glyd_sequence_new(_handle, out SequenceHandle sequence));
        return new(this, sequence);
    }

    /// <summary>Creates a sequence from a file that <see cref="Sequence.Save"/> wrote.</summary>
    public Sequence Restore(string path, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_restore(_handle, path, call.Options, out SequenceHandle sequence));
        return new(this, sequence);
    }

    /// <summary>
    /// Writes the logits that follow each token, as one row of the vocabulary's size per token, and returns their
    /// number. The first <paramref name="promptCount"/> tokens are prefilled together, and each of the rest takes one
    /// decode step.
    /// </summary>
    public int GetLogits(
        ReadOnlySpan<int> tokens, int promptCount, Span<float> destination, CallOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_logits(
            _handle, tokens, (nuint)tokens.Length, Calls.Size(promptCount, "the prompt's count"), call.Options,
            Calls.NotNull(destination), (nuint)destination.Length, out nuint count));
        return (int)count;
    }

    /// <summary>Returns the log-probability of each token after the first, given the tokens before it.</summary>
    public float[] Score(
        ReadOnlySpan<int> tokens, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        float[] scores = new float[Math.Max(tokens.Length - 1, 0)];
        call.Check(Native.glyd_score(
            _handle, tokens, (nuint)tokens.Length, call.Options, scores, (nuint)scores.Length, out _));
        return scores;
    }
}
