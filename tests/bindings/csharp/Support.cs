using System.Runtime.CompilerServices;

namespace Glyd.Checks;

internal static class Support
{
    public static readonly LoadOptions Cpu = new() { Device = "cpu" };

    public static string Tiny { get; set; } = "";

    public static Model Load() => Model.Load(Tiny, Cpu);

    public static CallOptions Greedy(int tokens) => new() { Temperature = 0, IgnoreEnd = true, MaxTokens = tokens };

    public static void Assert(bool truth, [CallerArgumentExpression(nameof(truth))] string claim = "")
    {
        if (!truth)
        {
            throw new InvalidOperationException($"not true: {claim}");
        }
    }

    public static async Task<T> ThrowsAsync<T>(Func<Task> work)
        where T : Exception
    {
        try
        {
            await work();
        }
        catch (T exception)
        {
            return exception;
        }
        throw new InvalidOperationException($"there was no {typeof(T).Name}");
    }

    public static T Throws<T>(Action work)
        where T : Exception => ThrowsAsync<T>(() => Task.Run(work)).Result;

    public static ErrorCode CodeOf(Action work) => Throws<GlydException>(work).Code;
}
