// Times greedy replies after one that warms up, and prints JSON, as ../c/speed.c does.
// The model needs no tokenizer.
using System.Diagnostics;
using System.Text.Json;
using Glyd;

if (args.Length != 4 || !int.TryParse(args[2], out int tokens) || !int.TryParse(args[3], out int replies)
    || tokens < 1 || replies < 1)
{
    Console.Error.WriteLine("usage: speed MODEL DEVICE TOKENS REPLIES");
    return 2;
}
try
{
    using Model model = await Model.LoadAsync(args[0], new() { Device = args[1], Draft = "none" });
    var options = new CallOptions { MaxTokens = tokens, IgnoreEnd = true, Temperature = 0 };

    var samples = new List<double>();
    long sum = 0;
    for (int run = 0; run <= replies; run++)
    {
        using Sequence sequence = model.CreateSequence();
        sequence.Set([1, 2, 3, 4]);
        var clock = Stopwatch.StartNew();
        using Reply reply = sequence.Generate(options);
        int count = 0;
        await foreach (Piece piece in reply)
        {
            if (piece.Token is int token)
            {
                count++;
                sum += token;
            }
        }
        samples.Add(clock.Elapsed.TotalMilliseconds / count);
    }
    long? launches = model.GetFacts().GetInt64("graph_launches");
    var result = new { samples = samples[1..], token_sum = sum, graph_launches = launches };
    Console.WriteLine(JsonSerializer.Serialize(result));
    return 0;
}
catch (GlydException error)
{
    Console.Error.WriteLine($"error: {error.Message}");
    return 1;
}
