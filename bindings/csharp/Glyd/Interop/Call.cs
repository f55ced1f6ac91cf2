using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Glyd.Interop;

/// <summary>One call's options in the library's form, with the cancellation and the callbacks that they name.</summary>
internal sealed unsafe class Call : IDisposable
{
    private readonly CancellationToken _token;
    private readonly Cancellation _cancellation;
    private bool _cancellationKept;
    private IProgress<LoadProgress>? _progress;
    private ExceptionDispatchInfo? _progressFailure;
    private GCHandle _self;
    private GCHandle _callback;

    private Call(CancellationToken token)
    {
        Calls.Check(Native.glyd_options_new(out OptionsHandle options), token);
        (Options, _token, _cancellation) = (options, token, new Cancellation(options, token));
    }

    public OptionsHandle Options { get; }

    public static Call With(CallOptions? options, CancellationToken token = default) =>
        Prepare(call => call.Write(options), token);

    public static Call With(LoadOptions? options, IProgress<LoadProgress>? progress, CancellationToken token) =>
        Prepare(call => call.Listen(options, progress), token);

    public void OnWake(Action wake)
    {
        _callback = GCHandle.Alloc(wake);
        Check(Native.glyd_options_on_wake(Options, &Wake, (nint)_callback));
    }

    /// <summary>Throws the call's error, or before that, what its progress callback threw.</summary>
    public void Check(nint error)
    {
        if (_progressFailure is not null)
        {
            Native.glyd_error_free(error);
            _progressFailure.Throw();
        }
        Calls.Check(error, _token);
    }

    /// <summary>As <see cref="Check"/>, for a call that has made an object which goes on calling back.</summary>
    public T Keep<T>(nint error, T made)
        where T : Handle
    {
        if (!made.IsInvalid)
        {
            (made.Callback, _callback) = (_callback, default);
        }
        if (_progressFailure is not null)
        {
            made.Dispose();
        }
        Check(error);
        return made;
    }

    /// <summary>Hands the cancellation to work that outlasts the call.</summary>
    public Cancellation KeepCancellation()
    {
        _cancellationKept = true;
        return _cancellation;
    }

    public void Dispose()
    {
        Options.Dispose();
        Calls.Free(_self);
        Calls.Free(_callback);
        if (!_cancellationKept)
        {
            _cancellation.Dispose();
        }
    }

    private static Call Prepare(Action<Call> write, CancellationToken token)
    {
        var call = new Call(token);
        try
        {
            write(call);
            return call;
        }
        catch
        {
            call.Dispose();
            throw;
        }
    }

    private void Write(CallOptions? options)
    {
        options?.WriteTo(Options);
        Options.SetBiases(options?.Biases);
    }

    private void Listen(LoadOptions? options, IProgress<LoadProgress>? progress)
    {
        options?.WriteTo(Options);
        if (options?.Log is not null)
        {
            _callback = GCHandle.Alloc(options.Log);
            Check(Native.glyd_options_on_log(Options, &Log, (nint)_callback));
        }
        if (progress is not null)
        {
            (_progress, _self) = (progress, GCHandle.Alloc(this));
            Check(Native.glyd_options_on_progress(Options, &Report, (nint)_self));
        }
    }

    // An exception that left a callback would end the process.
    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static void Report(nint context, long done, long total)
    {
        Call call = Target<Call>(context);
        try
        {
            call._progress?.Report(new() { Done = done, Total = total });
        }
        catch (Exception exception)
        {
            (call._progress, call._progressFailure) = (null, ExceptionDispatchInfo.Capture(exception));
            call._cancellation.Trigger();
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static void Log(nint context, int level, byte* line)
    {
        try
        {
            Target<Action<LogSeverity, string>>(context)((LogSeverity)level, Calls.Text(line));
        }
        catch (Exception exception)
        {
            Trace.TraceError($"Glyd's log callback threw {exception}");
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static void Wake(nint context) => Target<Action>(context)();

    private static T Target<T>(nint context) => (T)GCHandle.FromIntPtr(context).Target!;
}
