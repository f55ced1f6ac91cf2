using static Glyd.Checks.Support;

namespace Glyd.Checks;

/// <summary>What the conformance cases leave out of embeddings.</summary>
internal static class TextEmbeddingTests
{
    private static readonly CallOptions Mean = new() { Pooling = Pooling.Mean };

    public static async Task EmbedsTexts()
    {
        using Model model = Model.Load(Tiny, Cpu with { ContextLength = 8 });
        List<string> texts = ["a", "a\0b", "\ud800"];
        Task<TextEmbedding[]> task = model.EmbedAsync(texts, Mean);
        texts.Clear();
        TextEmbedding[] embeddings = await task;
        Assert(embeddings is [{ TokenCount: 2 }, { TokenCount: 4 }, { TokenCount: 4 }]);
        Assert(embeddings[1].Vector.SequenceEqual(model.Embed(["a\0b"], Mean)[0].Vector));
        Assert(model.Embed([], Mean) is []);

        texts = ["a", "far too long"];
        GlydException error = await ThrowsAsync<GlydException>(() => model.EmbedAsync(texts, Mean));
        Assert(error.Code == ErrorCode.Context && error.Facts.GetInt64("text") == 1);
        Assert(model.Embed(texts, Mean with { Truncate = true })[1].TokenCount == 8);
        Throws<ArgumentNullException>(() => model.Embed([null!], Mean));

        var cancelled = new CancellationToken(true);
        Assert(Throws<OperationCanceledException>(() => model.Embed(["a"], Mean, cancelled)).CancellationToken == cancelled);
    }

    public static void SimilarityIsTheCosine()
    {
        using Model model = Load();
        TextEmbedding embedding = model.Embed(["a"], Mean with { Dimensions = 2 })[0];
        (embedding.Vector[0], embedding.Vector[1]) = (3, 4);
        float[][] others = [[6, 8], [4, 3], [-1, 0], [0, 0]];
        Assert(others.Select(other => embedding.Similarity(other)).ToArray() is [1, 0.96, -0.6, 0]);
        Throws<ArgumentException>(() => embedding.Similarity([3, 4, 5]));
    }
}
