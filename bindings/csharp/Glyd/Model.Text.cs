using System.Text;
using Glyd.Interop;

namespace Glyd;

// The calls on text, which never wait for the device.
public sealed partial class Model
{
    /// <summary>Returns the tokens of a text, exactly as <see cref="Sequence.Complete"/> would make them.</summary>
    public int[] Tokenize(string text, CallOptions? options = null)
    {
        byte[] bytes = Encoding.UTF8.GetBytes(text);
        using var call = Call.With(options);
        return Calls.Collect((bytes.Length / 2) + 16, (Span<int> tokens, nuint room, out nuint count) =>
            Native.glyd_tokenize(_handle, bytes, (nuint)bytes.Length, call.Options, tokens, room, out count));
    }

    /// <summary>The text of tokens. Bytes that are not UTF-8 become U+FFFD.</summary>
    public string Detokenize(ReadOnlySpan<int> tokens, CallOptions? options = null)
    {
        int[] copy = tokens.ToArray();
        using var call = Call.With(options);
        return Calls.CollectText(copy.Length * 4, (Span<byte> text, nuint room, out nuint count) =>
            Native.glyd_detokenize(_handle, copy, (nuint)copy.Length, call.Options, text, room, out count));
    }

    /// <summary>
    /// Returns the bytes that a token stands for in the middle of a text. They may be an incomplete UTF-8 character.
    /// </summary>
    public byte[] GetTokenBytes(int token) =>
        Calls.Collect(0, (Span<byte> bytes, nuint room, out nuint count) =>
            Native.glyd_token_bytes(_handle, token, bytes, room, out count));

    /// <summary>The prompt of <see cref="Sequence.Chat"/>, as text.</summary>
    public string RenderChat(string request, CallOptions? options = null)
    {
        ArgumentNullException.ThrowIfNull(request);
        using var call = Call.With(options);
        return Calls.CollectText(request.Length + 1024, (Span<byte> text, nuint room, out nuint count) =>
            Native.glyd_chat_render(_handle, request, call.Options, text, room, out count));
    }

    /// <summary>The prompt of <see cref="Sequence.Chat"/>, as tokens.</summary>
    public int[] TokenizeChat(string request, CallOptions? options = null)
    {
        ArgumentNullException.ThrowIfNull(request);
        using var call = Call.With(options);
        return Calls.Collect((request.Length / 2) + 256, (Span<int> tokens, nuint room, out nuint count) =>
            Native.glyd_chat_tokenize(_handle, request, call.Options, tokens, room, out count));
    }
}
