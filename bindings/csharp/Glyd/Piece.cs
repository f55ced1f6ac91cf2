using System.Runtime.InteropServices;
using System.Text;
using Glyd.Interop;

namespace Glyd;

/// <summary>A token that could have come at a piece's place.</summary>
public readonly record struct Alternative
{
    /// <summary>The token.</summary>
    public int Token { get; init; }

    /// <summary>The natural logarithm of its probability.</summary>
    public float LogProbability { get; init; }
}

/// <summary>What one piece has of a tool call, for showing the call while it streams.</summary>
public sealed record CallPart
{
    /// <summary>The call's number in the reply, from 1.</summary>
    public int Number { get; init; }

    /// <summary>The call's id.</summary>
    public string Id { get; init; } = "";

    /// <summary>The tool's name.</summary>
    public string Name { get; init; } = "";

    /// <summary>This piece's part of the arguments. A call's parts join to a JSON object.</summary>
    public string Arguments { get; init; } = "";

    internal static unsafe CallPart? Copy(nint piece)
    {
        static string Text(byte* text) => Marshal.PtrToStringUTF8((nint)text)!;

        int number = Native.glyd_piece_call(piece, out byte* id, out byte* name, out byte* arguments);
        return number == 0 ? null : new() { Number = number, Id = Text(id), Name = Text(name), Arguments = Text(arguments) };
    }
}

/// <summary>One token of a reply.</summary>
public sealed record Piece
{
    /// <summary>It may be empty: part of a character, or what could begin a stop string, comes later.</summary>
    public string Text { get; init; } = "";

    /// <summary>What the text is part of.</summary>
    public PieceKind Kind { get; init; }

    /// <summary>Null where one token's text is of several kinds, and another piece has the token.</summary>
    public int? Token { get; init; }

    /// <summary>The token's, before penalties, biases and temperature.</summary>
    public float LogProbability { get; init; }

    /// <summary>The likeliest tokens, as many as <see cref="CallOptions.Alternatives"/>.</summary>
    public IReadOnlyList<Alternative> Alternatives { get; init; } = [];

    /// <summary>Null unless the piece is of a tool call whose name is whole.</summary>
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
