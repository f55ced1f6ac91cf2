// With no argument, runs the conformance cases from standard input. With the tiny model's folder, runs the tests.
using System.Reflection;
using Glyd.Checks;

// These are UTF-8 whatever the code page, even where there is no console.
Console.SetIn(new StreamReader(Console.OpenStandardInput()));
Console.SetOut(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
if (args.Length == 0)
{
    await Conformance.RunAsync();
    return;
}

// Test frameworks are not part of the SDK. A test is a public method, and fails by throwing.
Support.Tiny = args[0];
const BindingFlags Tests = BindingFlags.Public | BindingFlags.Static;
Type[] suites =
    [typeof(CallTests), typeof(ChatTests), typeof(LifetimeTests), typeof(SchemaTests), typeof(TextEmbeddingTests)];
foreach (MethodInfo test in suites.SelectMany(suite => suite.GetMethods(Tests)))
{
    await (test.Invoke(null, null) as Task ?? Task.CompletedTask);
    Console.WriteLine($"passed {test.Name}");
}

// The process must end cleanly while a reply runs, though the library then wakes it for the last time.
Support.Load().CreateSequence().Complete("a", Support.Greedy(4000)).Read();
