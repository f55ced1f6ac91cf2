using Glyd.Interop;

namespace Glyd;

/// <summary>Weights on a device, a tokenizer and a chat template. It serves any number of threads at once.</summary>
public sealed partial class Model : IDisposable
{
    private readonly ModelHandle _handle;

    private Model(ModelHandle handle) => _handle = handle;

    /// <summary>Gives up the model, which stays loaded until its sequences and replies are disposed too.</summary>
    public void Dispose() => _handle.Dispose();

    /// <summary>Frees the weights and every cache now, whoever holds them. The calls on text go on working.</summary>
    public void Unload() => Native.glyd_model_unload(_handle);

    /// <summary>Its device, layout, memory and counters.</summary>
    public Facts GetFacts() => Facts.Take(Native.glyd_model_facts(_handle, out nint facts), facts);

    /// <summary>The decode step, in Graphviz's DOT.</summary>
    public string Draw() =>
        Calls.CollectText(0, (Span<byte> text, nuint room, out nuint count) =>
            Native.glyd_model_draw(_handle, text, room, out count));

    /// <summary>An empty sequence. Keep one for each conversation.</summary>
    public Sequence CreateSequence()
    {
        Calls.Check(Native.glyd_sequence_new(_handle, out SequenceHandle sequence));
        return new(this, sequence);
    }

    /// <summary>A sequence from a file that <see cref="Sequence.Save"/> wrote.</summary>
    public Sequence Restore(string path, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, cancellationToken);
        call.Check(Native.glyd_sequence_restore(_handle, path, call.Options, out SequenceHandle sequence));
        return new(this, sequence);
    }

    /// <summary>
    /// Writes the logits after each token, a vocabulary's worth for each, and returns their number. The first
    /// <paramref name="promptCount"/> tokens are computed as a prompt, and the others as decode steps.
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

    /// <summary>The log-probability of each token but the first, given those before it.</summary>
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
