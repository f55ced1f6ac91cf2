using System.Runtime.InteropServices;
using System.Text;
using Glyd.Interop;

namespace Glyd;

// Texts as vectors.
public sealed partial class Model
{
    /// <summary>
    /// Returns an embedding for each text, in their order, and blocks until all are done. If a text is refused, the
    /// exception's fact "text" is its index.
    /// </summary>
    public unsafe TextEmbedding[] Embed(
        IEnumerable<string> texts, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        string[] all = [.. texts];
        nuint[] lengths = Array.ConvertAll(all, text => (nuint)Encoding.UTF8.GetByteCount(text));
        var (starts, tokenCounts) = (new nint[all.Length], new nuint[all.Length]);
        using var call = Call.With(options, cancellationToken);
        try
        {
            for (int i = 0; i < all.Length; i++)
            {
                starts[i] = Marshal.StringToCoTaskMemUTF8(all[i]);
            }
            float[] values = Calls.Collect(0, (Span<float> items, nuint room, out nuint count) =>
            {
                fixed (nint* first = starts)
                {
                    return Native.glyd_embed(
                        _handle, (byte**)first, lengths, (nuint)all.Length, tokenCounts, call.Options, items, room,
                        out count);
                }
            }, cancellationToken);
            int size = all.Length == 0 ? 1 : values.Length / all.Length;
            return [.. values.Chunk(size).Zip(tokenCounts, (vector, count) => new TextEmbedding(vector, (int)count))];
        }
        finally
        {
            Array.ForEach(starts, Marshal.FreeCoTaskMem);
        }
    }

    /// <summary>As <see cref="Embed"/>, on a thread of its own.</summary>
    public Task<TextEmbedding[]> EmbedAsync(
        IEnumerable<string> texts, CallOptions? options = null, CancellationToken cancellationToken = default)
    {
        // Here, since the caller may change the collection while the task runs.
        string[] all = [.. texts];
        return OnOwnThread(() => Embed(all, options, cancellationToken), cancellationToken);
    }
}
