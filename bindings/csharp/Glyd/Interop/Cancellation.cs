namespace Glyd.Interop;

/// <summary>The library's cancellation, triggered by a token.</summary>
internal sealed class Cancellation : IDisposable
{
    private readonly CancelHandle _handle;
    private readonly CancellationTokenRegistration _registration;

    public Cancellation(OptionsHandle options, CancellationToken token)
    {
        Calls.Check(Native.glyd_cancel_new(out _handle), token);
        Calls.Check(Native.glyd_options_set_cancel(options, _handle), token);
        _registration = token.Register(Trigger);
    }

    public void Trigger()
    {
        try
        {
            if (!_handle.IsClosed)
            {
                Native.glyd_cancel_trigger(_handle);
            }
        }
        catch (ObjectDisposedException)
        {
            // It has just been disposed, so there is no work left to stop.
        }
    }

    public void Dispose()
    {
        _registration.Dispose();
        _handle.Dispose();
    }
}
