// Prints the tokens a second of greedy decoding, the median of five replies. The model needs no tokenizer.
using System.Diagnostics;
using Glyd;

const int Runs = 5;
if (args.Length != 2 || !int.TryParse(args[1], out int count) || count < 1)
{
    Console.Error.WriteLine("usage: Speed MODEL TOKENS");
    return 2;
}
using Model model = await Model.LoadAsync(args[0]);
var options = new CallOptions { MaxTokens = count, IgnoreEnd = true, Temperature = 0 };

double[] rates = new double[Runs + 1]; // the first warms up
long sum = 0;
for (int run = 0; run <= Runs; run++)
{
    using Sequence sequence = model.CreateSequence();
    sequence.Set([1, 2, 3, 4]);
    var clock = Stopwatch.StartNew();
    using Reply reply = sequence.Generate(options);
    int pieces = 0;
    await foreach (Piece piece in reply)
    {
        pieces++;
        sum += piece.Token ?? 0;
    }
    rates[run] = pieces / clock.Elapsed.TotalSeconds;
}
Array.Sort(rates, 1, Runs);
long? launches = model.GetFacts().GetInt64("graph_launches");
Console.WriteLine($"{rates[1 + (Runs / 2)]:F1} tokens a second; graph launches {launches}; sum of tokens {sum}");
return 0;
