using Glyd.Interop;

namespace Glyd;

// The calls that take a model's name.
public sealed partial class Model
{
    /// <summary>
    /// Loads a model, and blocks until it is ready. The name is a Hugging Face model folder, a packed model's folder,
    /// or owner/name in the Hugging Face cache.
    /// </summary>
    public static Model Load(
        string name, LoadOptions? options = null, IProgress<LoadProgress>? progress = null,
        CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, progress, cancellationToken);
        return new(call.Keep(Native.glyd_model_load(name, call.Options, out ModelHandle model), model));
    }

    /// <summary>As <see cref="Load"/>, on a thread of its own.</summary>
    public static Task<Model> LoadAsync(
        string name, LoadOptions? options = null, IProgress<LoadProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        OnOwnThread(() => Load(name, options, progress, cancellationToken), cancellationToken);

    /// <summary>Loads only the tokenizer and the chat template. It needs no weights, and uses no device.</summary>
    public static Model LoadTokenizer(
        string name, LoadOptions? options = null, CancellationToken cancellationToken = default)
    {
        using var call = Call.With(options, null, cancellationToken);
        return new(call.Keep(Native.glyd_model_load_tokenizer(name, call.Options, out ModelHandle model), model));
    }

    /// <summary>
    /// Estimates the memory that <see cref="Load"/> would take with the same options. It reads only config.json.
    /// </summary>
    public static Facts Estimate(string name, LoadOptions? options = null)
    {
        using var call = Call.With(options, null, CancellationToken.None);
        return Facts.Take(Native.glyd_model_estimate(name, call.Options, out nint facts), facts, call);
    }

    /// <summary>Writes a losslessly compressed (packed) copy of a model to a folder. It needs no GPU.</summary>
    public static Task<Facts> PackAsync(
        string name, string folder, LoadOptions? options = null, IProgress<LoadProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        OnOwnThread(
            call => Facts.Take(Native.glyd_model_pack(name, folder, call.Options, out nint facts), facts, call),
            options, progress, cancellationToken);

    /// <summary>Writes the original files of a packed model to a folder, byte for byte.</summary>
    public static Task<Facts> UnpackAsync(
        string name, string folder, LoadOptions? options = null, IProgress<LoadProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        OnOwnThread(
            call => Facts.Take(Native.glyd_model_unpack(name, folder, call.Options, out nint facts), facts, call),
            options, progress, cancellationToken);

    /// <summary>
    /// Checks on the device that every layout gives identical weights and logits. The fact "ok" is 1 if they do.
    /// </summary>
    public static Task<Facts> VerifyAsync(
        string name, LoadOptions? options = null, IProgress<LoadProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        OnOwnThread(
            call => Facts.Take(Native.glyd_model_verify(name, call.Options, out nint facts), facts, call),
            options, progress, cancellationToken);

    private static Task<Facts> OnOwnThread(
        Func<Call, Facts> work, LoadOptions? options, IProgress<LoadProgress>? progress, CancellationToken token) =>
        OnOwnThread(
            () =>
            {
                using var call = Call.With(options, progress, token);
                return work(call);
            },
            token);

    private static Task<T> OnOwnThread<T>(Func<T> work, CancellationToken token) =>
        Task.Factory.StartNew(work, token, TaskCreationOptions.LongRunning, TaskScheduler.Default);
}
