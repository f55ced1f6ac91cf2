using System.Text.Json;
using static Glyd.Checks.Support;

namespace Glyd.Checks;

internal static class ChatTests
{
    private enum City { Zurich }

    private sealed record Place(City City);

    public static async Task TurnsReuseTheCacheUpToAnEdit()
    {
        using Model model = Load();
        using Chat chat = model.CreateChat();
        Response first = await chat.AskAsync("one", Letters(5));
        Assert(first is { Text.Length: 5, Finish: FinishReason.MaxTokens });
        Assert(chat.Messages.SequenceEqual([Message.User("one"), Message.Assistant(first.Text)]));

        using Chat fork = chat.Fork();
        Response second = await chat.AskAsync("two", Letters(5));
        Assert(Reused(second) == first.Facts.GetInt64("prompt_tokens") + 4);
        fork.Messages.Add(Message.User("two"));
        string text = "";
        await foreach (Piece piece in fork.StreamAsync(Letters(5)))
        {
            text += piece.Text;
        }
        Assert(text == second.Text && fork.Messages.SequenceEqual(chat.Messages));

        chat.Messages.RemoveRange(1, 3);
        chat.Messages[0] = chat.Messages[0] with { Content = "only" };
        Assert(Reused(await chat.ReplyAsync(Letters(5))) == "<user: on".Length && chat.Messages.Count == 2);
    }

    public static async Task AReplyThatDoesNotEndAddsNothing()
    {
        using Model model = Load();
        using Chat chat = model.CreateChat(Message.User("one"));
        bool Left(FinishReason finish) =>
            chat.Messages.SequenceEqual([Message.User("one")]) && chat.Last is { Text.Length: > 0 } && chat.Last.Finish == finish;

        await foreach (Piece _ in chat.StreamAsync(Letters(1)))
        {
            break;
        }
        Assert(Left(FinishReason.Cancelled));
        Assert(await CodeOfAsync(() => chat.AskAsync(new string('a', 8000))) == ErrorCode.Context && chat.Last is null);

        using var source = new CancellationTokenSource();
        await ThrowsAsync<OperationCanceledException>(async () =>
        {
            await foreach (Piece _ in chat.StreamAsync(Letters(50)).WithCancellation(source.Token))
            {
                source.Cancel();
            }
        });
        Assert(Left(FinishReason.Cancelled));
        Assert(await CodeOfAsync(() => chat.ExtractAsync<Place>("two", Letters(2))) == ErrorCode.Limit);
        Assert(Left(FinishReason.MaxTokens));
        var unread = await ThrowsAsync<GlydException>(() => chat.ExtractAsync<Place>("two", new() { Schema = """{"const": 1}""" }));
        Assert(unread is { Code: ErrorCode.Argument, InnerException: JsonException } && Left(FinishReason.End));
        CallOptions deadEnd = new()
        {
            Schema = """{"const": "ab"}""",
            Biases = new Dictionary<int, double> { ['b'] = double.NegativeInfinity },
        };
        Assert(await CodeOfAsync(() => chat.AskAsync("two", deadEnd)) == ErrorCode.Argument && Left(FinishReason.Error));

        model.Unload();
        string path = Path.GetTempFileName();
        chat.Save(path, new() { SaveCache = false });
        using Model again = Load();
        Assert(again.RestoreChat(path).Messages.SequenceEqual(chat.Messages));
        File.Delete(path);
    }

    public static async Task CallsAToolAndThenExtracts()
    {
        string folder = Directory.CreateTempSubdirectory().FullName;
        Array.ForEach(Directory.GetFiles(Tiny), file => File.Copy(file, $"{folder}/{Path.GetFileName(file)}"));
        File.Copy($"{Tiny}/../../bindings/tools_template.jinja", $"{folder}/chat_template.jinja", overwrite: true);
        using Model model = Model.Load(folder, Cpu);
        Directory.Delete(folder, recursive: true);
        using Chat chat = model.CreateChat();
        chat.Tools.Add(Tool.Create<Place>("weather", "The forecast."));
        CallOptions forced = new() { Seed = 1, MaxThinkingTokens = 0, ToolChoice = "required" };

        var whole = (int?)(await chat.Fork().AskAsync("Rain?", forced)).Facts.GetInt64("reply_tokens");
        Response cut = await chat.Fork().AskAsync("Rain?", forced with { MaxTokens = whole - 20 });
        Assert(cut.Message is { ToolCalls: [], InvalidToolCalls: [{ Reason: "it was cut short" }] });

        ToolCall call = (await chat.AskAsync("Rain?", forced)).Message.ToolCalls.Single();
        Assert(call.Name == "weather" && call.GetArguments<Place>() == new Place(City.Zurich));
        chat.Messages.Add(Message.ToolResult(call, "sleet"));
        string prompt = model.RenderChat(chat.ToRequest());
        Assert(prompt.Contains("""{"City": "Zurich"}}</tool_call>""") && prompt.Contains("tool: sleet"));

        Assert(await chat.ExtractAsync<Place>("Where?", forced) == new Place(City.Zurich) && chat.Messages.Count == 5);
        Assert(CodeOf(() => Tool.Create<Place[]>("weather", "")) == ErrorCode.Argument);
    }

    public static void NothingCanReplaceTheChatsOwnKeys()
    {
        using Model model = Load();
        Dictionary<string, JsonElement> role = new() { ["role"] = JsonSerializer.SerializeToElement("system") };
        Action<Chat>[] edits =
        [
            chat => chat.Variables["messages"] = "x",
            chat => chat.Messages.Add(Message.User("one") with { Extra = role }),
            chat => chat.Tools.Add(new("a", "", """{}}}],"messages":[{"x":{"y":{}""")),
        ];
        foreach (Action<Chat> edit in edits)
        {
            using Chat chat = model.CreateChat();
            edit(chat);
            Assert(CodeOf(() => chat.ToRequest()) == ErrorCode.Argument);
        }
        Assert(model.RenderChat(Message.ToRequest(Message.User("a\ud83db"))).Contains("a\ufffdb"));
    }

    public static async Task ResumesFromAPrivateFile()
    {
        using Model model = Load();
        using Chat chat = model.CreateChat();
        await chat.AskAsync("one", Letters(5));
        string path = Path.Combine(Path.GetTempPath(), $"会話 {Guid.NewGuid()}");
        chat.Save(path);
        Assert(OperatingSystem.IsWindows()
            || File.GetUnixFileMode(path) == (UnixFileMode.UserRead | UnixFileMode.UserWrite));

        using Chat restored = model.RestoreChat(path);
        Assert(Reused(await restored.AskAsync("two", Letters(5))) == Reused(await chat.AskAsync("two", Letters(5))));
        Assert(restored.Messages.SequenceEqual(chat.Messages));
        using Model other = Model.Load($"{Tiny}/../models/llama", Cpu);
        Assert(other.RestoreChat(path).Messages.SequenceEqual(chat.Messages[..2]));
        File.Delete(path);
    }

    public static void OpensTheFilesOfEveryLanguage()
    {
        using Model model = Load();
        static string PathOf(string name) => $"{Tiny}/../chats/{name}.glydchat";
        foreach (string language in "c rust go csharp".Split())
        {
            using Chat chat = model.RestoreChat(PathOf(language));
            Message calling = chat.Messages[2];
            Assert(chat.Messages[0] == Message.System("\"é\" 😀 <b>\\\n\0"));
            Assert(chat.Messages[1].Extra["at"].GetUInt64() == 12345678901234567890);
            Assert(calling is { Thinking: "Look it up.", InvalidToolCalls: [{ Text: "{\"na" }] });
            Assert(calling.ToolCalls[0].Arguments == """{"z":"<ü>","a":1.50}""");
            Assert(chat.Messages[3] == Message.ToolResult(calling.ToolCalls[0], "sleet") && chat.Messages[4].Thinking == "");
            Assert(chat.Tools[1] == new Tool("clock", "The time.") && (bool?)chat.Variables["enable_thinking"] == false);
            Assert(chat.Messages.SequenceEqual(model.RestoreChat(PathOf("c")).Messages));
            // So the other languages' tests read what this one writes today.
            Assert(File.ReadAllText(PathOf("csharp")).Contains(chat.Fork().ToRequest()));
        }
        foreach ((string name, string key) in new[] { ("parts", "\"content\""), ("strict", "\"strict\"") })
        {
            var refusal = Throws<GlydException>(() => model.RestoreChat(PathOf(name)));
            Assert(refusal.Code == ErrorCode.Unsupported && refusal.Message.Contains(key));
        }
    }

    // Bytes from 128 on would become U+FFFD, and so other tokens in the next prompt.
    private static CallOptions Letters(int tokens) =>
        Greedy(tokens) with { Biases = Enumerable.Range('a', 26).ToDictionary(letter => letter, _ => 50.0) };

    private static long? Reused(Response response) => response.Facts.GetInt64("reused_tokens");

    private static async Task<ErrorCode> CodeOfAsync(Func<Task> work) => (await ThrowsAsync<GlydException>(work)).Code;
}
