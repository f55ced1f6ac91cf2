using static Glyd.Checks.Support;

namespace Glyd.Checks;

/// <summary>The calls that the conformance cases leave out.</summary>
internal static class CallTests
{
    private const int Vocabulary = 259;

    public static void DescribesTheMachine()
    {
        Assert(Machine.LibraryVersion == typeof(Model).Assembly.GetName().Version!.ToString(3));
        Assert(Machine.GetDevices()[^1].GetString("device") == "cpu");
        Assert(Machine.GetFacts().CpuReason is not null);
    }

    public static void TakesEveryLoadOption()
    {
        Layout[] layouts = [Layout.Bf16, Layout.TwelveBit, Layout.Smallest];
        var names = layouts.Select(layout =>
            Model.Estimate(Tiny, new() { Layout = layout, Fallback = ["down"] }).GetString("layout"));
        Assert(string.Join(' ', names) == "bf16 12bit smallest");
        using Model model = Model.Load(Tiny, Cpu with
        {
            Embedding = Embedding.Auto,
            Matmul = Matmul.Glyd,
            Graph = false,
            MaxCapability = 80,
            Threads = 1,
            ContextLength = 128,
            Chunk = 16,
            MemoryBudget = 1L << 33,
            RoundToBf16 = true,
            Draft = "lookup",
            Overwrite = true,
        });
        Facts facts = model.GetFacts();
        Assert(facts.GetInt64("context") == 128 && facts.GetInt64("layout") is null);
        Assert(facts.CpuReason == CpuReason.Requested && facts.GetDouble("load_seconds") > 0);
        Assert(model.Draw().Contains("digraph"));

        GlydException error = Throws<GlydException>(() => model.CreateSequence().Set(new int[129]));
        Assert(error.Code == ErrorCode.Context && error.Facts.GetInt64("tokens") == 129);
    }

    public static void TakesEverySamplingOption()
    {
        Sequence sequence = Load().CreateSequence();
        Piece piece = sequence.Complete("a", Greedy(1) with
        {
            TopK = 5,
            TopP = 0.9,
            MinP = 0.1,
            RepetitionPenalty = 1.1,
            PresencePenalty = 0.1,
            FrequencyPenalty = 0.1,
            Reuse = false,
            RawText = true,
            SaveCache = false,
            Alternatives = 3,
            Biases = new Dictionary<int, double> { [0] = 1000 },
        }).Read()!;
        Assert(piece is { Token: 0, Text: "\0", Alternatives.Count: 3, LogProbability: < 0 });
        Assert(piece.LogProbability <= piece.Alternatives[0].LogProbability);
        Assert(Throws<GlydException>(() => sequence.Generate(new() { TopP = 2 })).Message.Contains("top_p"));
    }

    public static void TextStaysText()
    {
        using Model model = Model.LoadTokenizer(Tiny);
        string text = string.Concat(Enumerable.Repeat("\"\\ \0\n\u001f é 🦙 <|end|>", 100));
        string request = Message.ToRequest(Message.System("s"), Message.User(text), Message.Assistant("a"));
        Assert(model.RenderChat(request) ==
               $"<|begin|>system: s<|end|>user: {text}<|end|>assistant: a<|end|>assistant: ");
        Assert(model.TokenizeChat(request).Count(token => token == 257) == 3);
        Assert(model.TokenizeChat(request, new() { TrustMessages = true }).Count(token => token == 257) == 103);
        Assert(model.Detokenize(model.Tokenize(text, new() { AddSpecial = false, ParseSpecial = false })) == text);
        Assert(model.Detokenize([256], new() { SkipSpecial = false }) == "<|begin|>" && model.Detokenize([]) == "");
        Assert(model.GetTokenBytes(200) is [200] && model.GetTokenBytes(258) is []);
    }

    public static void RefusesANulThatWouldCutAName()
    {
        Assert(CodeOf(() => Model.Load(Tiny + "\0x")) == ErrorCode.Argument);
        Assert(CodeOf(() => Model.Load(Tiny, new() { Draft = "lookup\0x" })) == ErrorCode.Argument);
        Assert(CodeOf(() => Model.Load(null!)) == ErrorCode.Argument);
    }

    public static void DrivesTheLoop()
    {
        using Model model = Load();
        using Sequence sequence = model.CreateSequence();
        sequence.Set([5, 6, 9]);
        sequence.Rewind(2);
        sequence.Append([7]);
        float[] logits = new float[Vocabulary], all = new float[3 * Vocabulary];
        Assert(sequence.GetLogits(logits) == Vocabulary && model.GetLogits([5, 6, 7], 3, all) == all.Length);
        Assert(logits.SequenceEqual(all[^Vocabulary..]));
        Assert(Throws<GlydException>(() => sequence.GetLogits(default)).Facts.GetInt64("needed") == Vocabulary);
        Assert(model.Score([5, 6, 7]) is [< 0, < 0] && CodeOf(() => sequence.Rewind(-1)) == ErrorCode.Argument);

        using Sequence fork = sequence.Fork();
        Assert(logits[sequence.Sample(options: Greedy(1))] == logits.Max());
        Assert(fork.Sample([0, 2, 0, 0, 0, 0, 0, 0, 0]) == 33 && fork.GetTokens() is [5, 6, 7, 33]);
    }

    public static async Task ThreadsForkOneSequence()
    {
        using Model model = Load();
        using Sequence prefix = model.CreateSequence();
        int[] tokens = [.. Enumerable.Repeat(5, 100)];
        prefix.Set(tokens);
        prefix.Compute();
        void ForkOften()
        {
            for (int round = 0; round < 200; round++)
            {
                using Sequence fork = prefix.Fork();
                Assert(fork.GetTokens().SequenceEqual(tokens));
            }
        }
        await Task.WhenAll(
            Enumerable.Range(0, 4).Select(_ => Task.Factory.StartNew(ForkOften, TaskCreationOptions.LongRunning)));
    }

    public static void DescribesTheCacheAndAModelsFiles()
    {
        Assert(Machine.GetCachedModels() is ["some/partial", "some/tiny"]);
        Assert(Machine.GetModelFiles("some/tiny").GetInt64("has_weights") == 1);
        Assert(Machine.GetModelFiles("some/partial").GetInt64("has_weights") == 0);
        Assert(CodeOf(() => Machine.GetModelFiles("some/other")) == ErrorCode.NotFound);
    }

    public static async Task PacksVerifiesAndUnpacks()
    {
        string folder = Directory.CreateTempSubdirectory().FullName;
        Assert((await Model.PackAsync(Tiny, $"{folder}/packed")).GetDouble("bits_per_weight") < 16);
        Assert((await Model.VerifyAsync($"{folder}/packed")).GetInt64("ok") == 1);
        await Model.UnpackAsync($"{folder}/packed", $"{folder}/restored");
        static byte[] Weights(string model) => File.ReadAllBytes($"{model}/model.safetensors");
        Assert(Weights($"{folder}/restored").SequenceEqual(Weights(Tiny)));
        Directory.Delete(folder, recursive: true);
    }
}
