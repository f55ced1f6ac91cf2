using System.Globalization;

namespace Glyd.Checks;

/// <summary>Runs the commands of tests/bindings/cases.txt. What it replaces is left to the finalizers.</summary>
internal static class Conformance
{
    private static readonly List<Reply> Replies = [];
    private static Sequence s_sequence = null!;
    private static CallOptions s_options = new();
    private static CancellationTokenSource s_cancel = new();

    public static async Task RunAsync()
    {
        while (Console.ReadLine() is string line)
        {
            if (line is "" or ['#' or '>', ..])
            {
                continue;
            }
            try
            {
                string[] words = line.Split(' ', 2);
                await RunAsync(words[0], words[^1], s_cancel.Token);
            }
            catch (Exception error) when (error is GlydException or OperationCanceledException)
            {
                Console.WriteLine($"error {(error as GlydException)?.Code ?? ErrorCode.Cancelled:D} {error.Message}");
            }
            GC.Collect();
        }
    }

    private static async Task RunAsync(string command, string rest, CancellationToken token)
    {
        switch (command)
        {
            case "case":
                Console.WriteLine($"case {rest}");
                Drop();
                (s_options, s_cancel) = (new(), new());
                break;
            case "load": s_sequence = (await Model.LoadAsync(rest, cancellationToken: token)).CreateSequence(); break;
            case "sequence": s_sequence = s_sequence.Model.CreateSequence(); break;
            case "set": s_options = With(rest.Split(' ', 2)); break;
            case "chat": Replies.Add(s_sequence.Chat(rest, s_options, token)); break;
            case "complete": Replies.Add(s_sequence.Complete(rest, s_options, token)); break;
            case "generate": Replies.Add(s_sequence.Generate(s_options, token)); break;
            case "take":
                Print("tokens", Enumerable.Range(0, Parse<int>(rest)).Select(_ => Replies[^1].Read()!.Token!.Value));
                break;
            case "read":
                List<Piece>[] pieces = await Task.WhenAll(Replies.Select(reply => Task.Run(() => GatherAsync(reply))));
                Replies.Zip(pieces).ToList().ForEach(each => Describe(each.First, each.Second));
                Drop();
                break;
            case "drop": Drop(); break;
            case "cancel": s_cancel.Cancel(); break;
            case "compute": s_sequence.Compute(s_options, token); break;
            case "save": s_sequence.Save(rest, s_options, token); break;
            case "restore": s_sequence = s_sequence.Model.Restore(rest, s_options, token); break;
            case "embed":
                foreach (TextEmbedding each in s_sequence.Model.Embed(rest.Split('|'), s_options, token))
                {
                    var bits = each.Vector.Select(value => $"{BitConverter.SingleToUInt32Bits(value):x8}");
                    Print($"vector {each.TokenCount}:", string.Join(' ', bits));
                }
                break;
            case "held": Print("held", s_sequence.GetTokens()); break;
            default: throw new InvalidDataException($"unknown command: {command}");
        }
    }

    private static CallOptions With(string[] setting) => setting switch
    {
        ["max_tokens", var value] => s_options with { MaxTokens = Parse<int>(value) },
        ["max_thinking_tokens", var value] => s_options with { MaxThinkingTokens = Parse<int>(value) },
        ["temperature", var value] => s_options with { Temperature = Parse<double>(value) },
        ["seed", var value] => s_options with { Seed = Parse<long>(value) },
        ["ignore_end", var value] => s_options with { IgnoreEnd = value == "1" },
        ["forbid", var value] => s_options with
        {
            Biases = (s_options.Biases?.Keys ?? []).Append(Parse<int>(value))
                .ToDictionary(token => token, _ => double.NegativeInfinity),
        },
        ["stop", var value] => s_options with { Stop = [.. s_options.Stop ?? [], value] },
        ["schema", var value] => s_options with { Schema = value },
        ["tool_choice", var value] => s_options with { ToolChoice = value },
        ["pooling", var value] => s_options with { Pooling = Enum.Parse<Pooling>(value, ignoreCase: true) },
        ["prompt_name", var value] => s_options with { PromptName = value },
        ["dimensions", var value] => s_options with { Dimensions = Parse<int>(value) },
        ["normalize", var value] => s_options with { Normalize = value == "1" },
        _ => throw new InvalidDataException($"unknown option: {setting[0]}"),
    };

    private static T Parse<T>(string text)
        where T : IParsable<T> => T.Parse(text, CultureInfo.InvariantCulture);

    private static async Task<List<Piece>> GatherAsync(Reply reply)
    {
        var pieces = new List<Piece>();
        try
        {
            await foreach (Piece piece in reply)
            {
                pieces.Add(piece);
            }
        }
        catch (OperationCanceledException cancelled) when (cancelled.CancellationToken == s_cancel.Token)
        {
            // The finish reason says so.
        }
        return pieces;
    }

    private static void Describe(Reply reply, List<Piece> pieces)
    {
        string Text(PieceKind kind) => string.Concat(pieces
            .Where(piece => piece.Kind == kind)
            .SelectMany(piece => piece.Text)
            .Select(unit => unit < ' ' ? $"^{(int)unit}" : $"{unit}"));

        Print("tokens", pieces.Select(piece => piece.Token).OfType<int>());
        Print("answer", Text(PieceKind.Answer));
        Print("thinking", Text(PieceKind.Thinking));
        Print("tool_call", Text(PieceKind.ToolCall));
        Print("calls", string.Join(' ', pieces
            .Select(piece => piece.Call)
            .OfType<CallPart>()
            .GroupBy(call => $"{call.Number} {call.Id} {call.Name} ", call => call.Arguments)
            .Select(parts => parts.Key + string.Concat(parts))));
        Console.WriteLine($"finish {reply.Finish:D}\nreused {reply.GetFacts().GetInt64("reused_tokens")}");
        Print("message", reply.GetMessage());
    }

    private static void Print(string label, IEnumerable<int> tokens) => Print(label, string.Join(' ', tokens));

    private static void Print(string label, string text) => Console.WriteLine(text == "" ? label : $"{label} {text}");

    private static void Drop()
    {
        Replies.ForEach(reply => reply.Dispose());
        Replies.Clear();
    }
}
