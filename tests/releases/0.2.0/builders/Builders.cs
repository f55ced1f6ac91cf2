// Names each option that release 0.2.0 added, as it did. It only has to compile.
using Glyd;

internal static class Builders
{
    public static Pooling[] Poolings => [Pooling.Mean, Pooling.Last, Pooling.First];

    public static LoadOptions Load => new() { Offload = true, KeptTokens = 1, MeasureSpeed = true };

    public static CallOptions Call => new()
    {
        CacheScope = "a", DropTurns = true, Pooling = Poolings[0], PromptName = "query", Truncate = true,
        Dimensions = 1, Normalize = true,
    };
}
