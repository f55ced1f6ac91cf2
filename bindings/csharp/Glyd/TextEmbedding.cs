namespace Glyd;

/// <summary>A text's meaning as a vector, from <see cref="Model.Embed"/>.</summary>
public sealed class TextEmbedding
{
    internal TextEmbedding(float[] vector, int tokenCount) => (Vector, TokenCount) = (vector, tokenCount);

    /// <summary>The values.</summary>
    public float[] Vector { get; }

    /// <summary>How many tokens the model read, including its prompt and special tokens.</summary>
    public int TokenCount { get; }

    /// <summary>
    /// Returns the cosine similarity to another vector of the same model, from -1 to 1. Texts that are closer in
    /// meaning score higher. It is 0 if either vector is all zeros.
    /// </summary>
    /// <exception cref="ArgumentException">The vectors differ in size.</exception>
    public double Similarity(ReadOnlySpan<float> other)
    {
        ArgumentOutOfRangeException.ThrowIfNotEqual(other.Length, Vector.Length);
        double lengths = Math.Sqrt(Dot(Vector, Vector) * Dot(other, other));
        return Math.Clamp(Dot(Vector, other) / Math.Max(lengths, double.Epsilon), -1, 1);
    }

    private static double Dot(ReadOnlySpan<float> left, ReadOnlySpan<float> right)
    {
        double sum = 0;
        for (int i = 0; i < left.Length; i++)
        {
            sum += (double)left[i] * right[i];
        }
        return sum;
    }
}
