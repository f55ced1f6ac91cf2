using System.Threading.Channels;
using Glyd.Interop;

namespace Glyd;

/// <summary>
/// A reply that is being generated. It has one reader at a time, and <c>await foreach</c> holds no thread while it
/// waits. Leaving the loop early stops the reply and frees the sequence for other calls.
/// </summary>
public sealed class Reply : IAsyncEnumerable<Piece>, IDisposable
{
    // It holds at most one wake-up, and never runs the reader on the model's thread.
    private readonly Channel<bool> _news =
        Channel.CreateBounded<bool>(new BoundedChannelOptions(1) { FullMode = BoundedChannelFullMode.DropWrite });

    // The library would refuse a read that overlaps GetFacts or GetMessage, and that would end the reader's loop.
    private readonly object _calling = new();

    private readonly Model _model;
    private readonly StreamHandle _handle;
    private readonly Cancellation _cancellation;
    private readonly CancellationToken _token;
    private int _readers;
    private volatile bool _disposed;

    internal Reply(Model model, CallOptions? options, Func<Call, StreamHandle> start, CancellationToken token)
    {
        // The callback must not hold the reply itself, or it would never be collected.
        ChannelWriter<bool> news = _news.Writer;
        using var call = Call.With(options, token);
        call.OnWake(() => news.TryWrite(true));
        (_model, _handle, _cancellation, _token) = (model, start(call), call.KeepCancellation(), token);
    }

    /// <summary>Why the reply is over. Only reading changes it.</summary>
    public FinishReason Finish { get; private set; }

    /// <summary>Stops the reply. A reader that is waiting gets <see cref="ObjectDisposedException"/>.</summary>
    public void Dispose()
    {
        _disposed = true;
        _cancellation.Trigger();
        _cancellation.Dispose();
        _handle.Dispose();
        _news.Writer.TryWrite(true);
    }

    /// <inheritdoc/>
    public async IAsyncEnumerator<Piece> GetAsyncEnumerator(CancellationToken cancellationToken = default)
    {
        Enter();
        try
        {
            using CancellationTokenRegistration registration = cancellationToken.Register(_cancellation.Trigger);
            do
            {
                while (Next(0, cancellationToken) is Piece piece)
                {
                    yield return piece;
                }
            }
            while (Finish == FinishReason.None &&
                   await _news.Reader.ReadAsync(CancellationToken.None).ConfigureAwait(false));
        }
        finally
        {
            Stop();
            Leave();
        }
    }

    /// <summary>Blocks until the next piece, and returns null after the last.</summary>
    public Piece? Read() => Read(Timeout.InfiniteTimeSpan);

    /// <summary>
    /// As <see cref="Read()"/>, but it also returns null if the time runs out. To tell which, see <see cref="Finish"/>.
    /// </summary>
    public Piece? Read(TimeSpan timeout)
    {
        Enter();
        try
        {
            // The time left until a deadline may be negative, and must not round to the value for no limit.
            long milliseconds = Math.Max(0, (long)Math.Ceiling(timeout.TotalMilliseconds));
            return Next(timeout == Timeout.InfiniteTimeSpan ? Native.Forever : milliseconds, _token);
        }
        finally
        {
            Leave();
        }
    }

    /// <summary>Token counts, times and the seed. It waits for a <see cref="Read()"/> that is under way.</summary>
    public Facts GetFacts()
    {
        lock (_calling)
        {
            return Facts.Take(Native.glyd_stream_facts(_handle, out nint facts), facts);
        }
    }

    /// <summary>
    /// Returns the pieces that have been read so far as the assistant's message in JSON, with its tool calls parsed.
    /// Add it unchanged to the messages of the next request. It waits for any <see cref="Read()"/> in progress.
    /// </summary>
    public string GetMessage()
    {
        lock (_calling)
        {
            return Calls.CollectText(0, (Span<byte> text, nuint room, out nuint count) =>
                Native.glyd_stream_message(_handle, text, room, out count));
        }
    }

    // A second reader would free the piece that the first is copying.
    private void Enter()
    {
        if (Interlocked.Exchange(ref _readers, 1) != 0)
        {
            throw new GlydException(ErrorCode.Busy, "another reader is using the reply");
        }
    }

    private void Leave()
    {
        Volatile.Write(ref _readers, 0);
        // Finalizing the model would end its log.
        GC.KeepAlive(_model);
    }

    private Piece? Next(long milliseconds, CancellationToken readers)
    {
        // The piece is borrowed from the stream, which another thread may dispose.
        bool held = false;
        _handle.DangerousAddRef(ref held);
        try
        {
            nint error, piece;
            lock (_calling)
            {
                error = Native.glyd_stream_next(_handle, milliseconds, out piece);
            }
            Finish = (FinishReason)Native.glyd_stream_finish(_handle);
            if (Finish != FinishReason.None)
            {
                _cancellation.Dispose();
            }
            Calls.Check(error, readers);
            ObjectDisposedException.ThrowIf(_disposed, this);
            return piece != 0 ? Piece.Copy(piece)
                : Finish != FinishReason.Cancelled ? null
                : throw new OperationCanceledException(readers.IsCancellationRequested ? readers : _token);
        }
        finally
        {
            _handle.DangerousRelease();
        }
    }

    // The library lets go of the sequence at the read that finds the reply cancelled.
    private void Stop()
    {
        _cancellation.Trigger();
        try
        {
            while (Finish == FinishReason.None)
            {
                Next(Native.Forever, _token);
            }
        }
        catch (Exception over) when (over is OperationCanceledException or ObjectDisposedException or GlydException)
        {
            // The reader has left, and wants none of these.
        }
    }
}
