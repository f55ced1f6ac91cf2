using System.Runtime.CompilerServices;
using static Glyd.Checks.Support;

namespace Glyd.Checks;

/// <summary>Cancellation, callbacks, Dispose and finalizers.</summary>
internal static class LifetimeTests
{
    public static async Task ProgressReachesTheTotalAndMayCancel()
    {
        LoadProgress last = default;
        using Model model = await Model.LoadAsync(Tiny, Cpu, new Listener(progress => last = progress));
        Assert(last.Done > 0 && last.Done == last.Total);

        using var source = new CancellationTokenSource();
        Task<Model> load = Model.LoadAsync(Tiny, Cpu, new Listener(_ => source.Cancel()), source.Token);
        await ThrowsAsync<OperationCanceledException>(() => load);
        Assert(load.IsCanceled);
    }

    public static async Task ExceptionsNeverCrossTheLibrary()
    {
        var failing = new Listener(_ => throw new TimeoutException());
        await ThrowsAsync<TimeoutException>(() => Model.LoadAsync(Tiny, Cpu, failing));
        int lines = 0;
        using Model model = Model.Load(Tiny, Cpu with { Log = (_, _) => throw new TimeoutException($"{++lines}") });
        Assert(lines > 0);
    }

    public static async Task TheReadersTokenCancels()
    {
        using var crowded = new CrowdedModel();
        using Reply reply = Endless(crowded.Model.CreateSequence());
        using var source = new CancellationTokenSource();
        Task reader = DrainAsync(reply, source.Token);
        await source.CancelAsync();
        var cancelled = await ThrowsAsync<OperationCanceledException>(() => reader);
        Assert(cancelled.CancellationToken == source.Token && reply.Finish == FinishReason.Cancelled);
    }

    public static async Task LeavingTheLoopFreesTheSequence()
    {
        using Sequence sequence = Load().CreateSequence();
        await foreach (Piece piece in sequence.Complete("a", Greedy(4000)))
        {
            break;
        }
        Assert(sequence.GetTokens().Length == 3);
    }

    public static async Task UnloadingFailsTheReply()
    {
        using var crowded = new CrowdedModel();
        using Reply reply = Endless(crowded.Model.CreateSequence());
        crowded.Model.Unload();
        Assert((await ThrowsAsync<GlydException>(() => DrainAsync(reply))).Code == ErrorCode.Unloaded);
        Assert(reply.Finish == FinishReason.Error);
    }

    public static void ATimeoutThatHasPassedDoesNotWait()
    {
        using var crowded = new CrowdedModel();
        using Reply reply = Endless(crowded.Model.CreateSequence());
        Assert(reply.Read(TimeSpan.FromSeconds(-1)) is null && reply.Read(TimeSpan.FromMicroseconds(-1500)) is null);
        Assert(reply.Finish == FinishReason.None);
    }

    public static async Task WatchingAReplyDoesNotFailItsReader()
    {
        using var crowded = new CrowdedModel();
        using Reply reply = Endless(crowded.Model.CreateSequence());
        Task<Piece?> reader = Task.Run(() => reply.Read(TimeSpan.FromMilliseconds(100)));
        while (!reader.IsCompleted)
        {
            Assert(reply.GetFacts().GetInt64("reply_tokens") == 0 && reply.GetMessage().Contains("assistant"));
        }
        Assert(await reader is null);
    }

    public static async Task DisposingWakesTheOneReader()
    {
        using var crowded = new CrowdedModel();
        Sequence sequence = crowded.Model.CreateSequence();
        Reply reply = Endless(sequence);
        Task reader = DrainAsync(reply);
        Assert(CodeOf(() => reply.Read(TimeSpan.Zero)) == ErrorCode.Busy);
        reply.Dispose();
        await ThrowsAsync<ObjectDisposedException>(() => reader);

        reply = Endless(sequence);
        reader = Task.Run(() => reply.Read());
        await Task.Delay(1);
        reply.Dispose();
        await ThrowsAsync<ObjectDisposedException>(() => reader);
    }

    public static void UseAfterDisposeThrows()
    {
        Model model = Load();
        Sequence sequence = model.CreateSequence();
        Reply reply = sequence.Complete("a", Greedy(2));
        Array.ForEach<IDisposable>([model, model, sequence, sequence], each => each.Dispose());
        Assert(reply.Read() is not null);
        Array.ForEach([reply, reply], each => each.Dispose());
        Throws<ObjectDisposedException>(() => model.Tokenize("a"));
        Throws<ObjectDisposedException>(() => sequence.Generate());
        Throws<ObjectDisposedException>(() => reply.Read());
    }

    // A running reply, its sequence and its model are let go one at a time, in every order, each by Dispose or to
    // its finalizer. A model's thread ends only when the library has freed all three.
    public static void FinalizersFreeInAnyOrder()
    {
        static int CountThreads() => System.Diagnostics.Process.GetCurrentProcess().Threads.Count;
        GC.Collect();
        GC.WaitForPendingFinalizers();
        int threads = CountThreads();
        int[][] orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        foreach (int[] order in orders)
        {
            for (int disposed = 0; disposed < 8; disposed++)
            {
                (object?[] objects, WeakReference log) = Start();
                foreach (int index in order)
                {
                    LetGo(objects, index, dispose: (disposed >> index & 1) != 0);
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
                GC.Collect();
                Assert(!log.IsAlive);
            }
        }
        // The runtime may have started a few of its own.
        Assert(CountThreads() < threads + 5);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static (object?[] Objects, WeakReference Log) Start()
    {
        var lines = new List<string>();
        Model model = Model.Load(Tiny, Cpu with { Log = (_, line) => lines.Add(line) });
        Sequence sequence = model.CreateSequence();
        return ([model, sequence, Endless(sequence)], new(lines));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void LetGo(object?[] objects, int index, bool dispose)
    {
        if (dispose)
        {
            ((IDisposable)objects[index]!).Dispose();
        }
        objects[index] = null;
    }

    // Its prompt alone takes a while.
    private static Reply Endless(Sequence sequence) => sequence.Complete(new string('a', 2000), Greedy(2000));

    private static async Task DrainAsync(Reply reply, CancellationToken token = default)
    {
        await foreach (Piece piece in reply.WithCancellation(token))
        {
            Assert(piece.Token is not null);
        }
    }

    // Prompts are read in order, so another reply makes no token until a million have been read.
    private sealed class CrowdedModel : IDisposable
    {
        private readonly Reply[] _crowd;

        public CrowdedModel() =>
            _crowd = [.. Enumerable.Range(0, 256).Select(_ => Model.CreateSequence().Complete(new string('a', 4000), Greedy(1)))];

        public Model Model { get; } = Load();

        public void Dispose()
        {
            Model.Unload();
            Array.ForEach<IDisposable>([.. _crowd, Model], each => each.Dispose());
        }
    }

    // Progress<T> would report on another thread, some time later.
    private sealed class Listener(Action<LoadProgress> report) : IProgress<LoadProgress>
    {
        public void Report(LoadProgress value) => report(value);
    }
}
