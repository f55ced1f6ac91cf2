using System.Text;
using Glyd.Interop;

namespace Glyd;

/// <summary>A token that could have come at a piece's place.</summary>
/// <param name="Token">The token.</param>
/// <param name="LogProbability">The natural logarithm of its probability.</param>
public readonly record struct Alternative(int Token, float LogProbability);

/// <summary>One token of a reply.</summary>
/// <param name="Text">It may be empty: part of a character, or what could begin a stop string, comes later.</param>
/// <param name="Kind">What the text is part of.</param>
/// <param name="Token">Null where one token's text is of several kinds, and another piece has the token.</param>
/// <param name="LogProbability">The token's, before penalties, biases and temperature.</param>
/// <param name="Alternatives">The likeliest tokens, as many as <see cref="CallOptions.Alternatives"/>.</param>
public sealed record Piece(
    string Text, PieceKind Kind, int? Token, float LogProbability, IReadOnlyList<Alternative> Alternatives)
{
    internal static unsafe Piece Copy(nint piece)
    {
        byte* text = Native.glyd_piece_text(piece, out nuint length);
        nuint count = Native.glyd_piece_alternatives(piece, out int* tokens, out float* logs);
        Alternative[] alternatives = count == 0 ? [] : new Alternative[count];
        for (int i = 0; i < alternatives.Length; i++)
        {
            alternatives[i] = new(tokens[i], logs[i]);
        }
        int token = Native.glyd_piece_token(piece);
        return new(
            Encoding.UTF8.GetString(text, (int)length), (PieceKind)Native.glyd_piece_kind(piece),
            token < 0 ? null : token, Native.glyd_piece_log_probability(piece), alternatives);
    }
}
