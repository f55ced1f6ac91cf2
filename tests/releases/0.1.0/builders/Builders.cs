// Names each option as release 0.1.0 did. It only has to compile.
using Glyd;

internal static class Builders
{
    public static Layout[] Layouts => [Layout.Auto, Layout.Bf16, Layout.TwelveBit, Layout.Smallest];

    public static Embedding[] Embeddings => [Embedding.Auto, Embedding.Device, Embedding.Host];

    public static Matmul[] Matmuls => [Matmul.Glyd, Matmul.CublasLt];

    public static LoadOptions Load => new()
    {
        Device = "cpu", Layout = Layouts[0], Embedding = Embeddings[0], Matmul = Matmuls[0], Graph = false,
        Fallback = ["down"], MaxCapability = 80, Threads = 1, ContextLength = 64, Chunk = 8,
        MemoryBudget = 1L, RoundToBf16 = true, Draft = "lookup", Overwrite = true,
        Log = (LogSeverity severity, string line) => { },
    };

    public static CallOptions Call => new()
    {
        MaxTokens = 1, Stop = ["."], IgnoreEnd = true, Seed = 1L, Temperature = 1.0, TopK = 1, TopP = 1.0,
        MinP = 0.0, RepetitionPenalty = 1.0, PresencePenalty = 0.0, FrequencyPenalty = 0.0,
        Biases = new Dictionary<int, double>(), Alternatives = 1, Reuse = false, Schema = "{}",
        ToolChoice = "required", MaxThinkingTokens = 1, RawText = true, SaveCache = false,
        AddSpecial = false, ParseSpecial = false, TrustMessages = true, SkipSpecial = false,
    };
}
