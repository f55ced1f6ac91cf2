using System.Runtime.InteropServices;
using System.Text;
using Glyd.Interop;

namespace Glyd;

/// <summary>A token that the model could have chosen instead of a piece's.</summary>
public readonly record struct Alternative
{
    /// <summary>The token.</summary>
    public int Token { get; init; }

    /// <summary>The natural logarithm of its probability.</summary>
    public float LogProbability { get; init; }
}

/// <summary>One piece's fragment of a tool call, for showing the call while it streams.</summary>
public sealed record CallPart
{
    /// <summary>The call's number in the reply, from 1.</summary>
    public int Number { get; init; }

    /// <summary>The call's id.</summary>
    public string Id { get; init; } = "";

    /// <summary>The tool's name.</summary>
    public string Name { get; init; } = "";

    /// <summary>This piece's fragment of the arguments. Joined together, the fragments are a JSON object.</summary>
    public string Arguments { get; init; } = "";

    internal static unsafe CallPart? Copy(nint piece)
    {
        static string Text(byte* text) => Marshal.PtrToStringUTF8((nint)text)!;

        int number = Native.glyd_piece_call(piece, out byte* id, out byte* name, out byte* arguments);
        return number == 0 ? null : new() { Number = number, Id = Text(id), Name = Text(name), Arguments = Text(arguments) };
    }
}

/// <summary>What one read of a reply returns: usually one token, with its text.</summary>
public sealed record Piece
{
    /// <summary>
    /// The text. It may be empty, because an incomplete character, or text that could be the start of a stop string, is
    /// held back for a later piece.
    /// </summary>
    public string Text { get; init; } = "";

    /// <summary>Whether the text is answer, thinking or a tool call.</summary>
    public PieceKind Kind { get; init; }

    /// <summary>
    /// The token's id. A token that ends the thinking and begins the answer arrives as two pieces, and the first has
    /// null.
    /// </summary>
    public int? Token { get; init; }

    /// <summary>The log of the token's probability, before penalties, biases and temperature.</summary>
    public float LogProbability { get; init; }

    /// <summary>The likeliest tokens, as many as <see cref="CallOptions.Alternatives"/>.</summary>
    public IReadOnlyList<Alternative> Alternatives { get; init; } = [];

    /// <summary>Null unless the piece belongs to a tool call, and the tool's name is complete.</summary>
    public CallPart? Call { get; init; }

    internal static unsafe Piece Copy(nint piece)
    {
        byte* text = Native.glyd_piece_text(piece, out nuint length);
        nuint count = Native.glyd_piece_alternatives(piece, out int* tokens, out float* logs);
        Alternative[] alternatives = count == 0 ? [] : new Alternative[count];
        for (int i = 0; i < alternatives.Length; i++)
        {
            alternatives[i] = new() { Token = tokens[i], LogProbability = logs[i] };
        }
        int token = Native.glyd_piece_token(piece);
        return new()
        {
            Text = Encoding.UTF8.GetString(text, (int)length),
            Kind = (PieceKind)Native.glyd_piece_kind(piece),
            Token = token < 0 ? null : token,
            LogProbability = Native.glyd_piece_log_probability(piece),
            Alternatives = alternatives,
            Call = CallPart.Copy(piece),
        };
    }
}
