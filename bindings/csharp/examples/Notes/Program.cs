// Answers questions about a folder of notes, as docs/notes-example.md explains.
using System.Text;
using System.Text.Json.Serialization;
using System.Text.RegularExpressions;
using Glyd;

if (args is not [string chatModel, string embeddingModel, string folder])
{
    Console.Error.WriteLine("give a chat model, an embedding model and a folder of notes");
    return 1;
}
try
{
    Console.InputEncoding = Console.OutputEncoding = new UTF8Encoding();
    string[] notes = [.. Directory.EnumerateFiles(folder).Where(IsNote).SelectMany(ReadPassages)];
    await RunAsync(notes.Length > 0 ? notes : throw new IOException($"{folder} has no notes in .md or .txt files"));
    return 0;
}
catch (Exception error) when (error is GlydException or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

static bool IsNote(string path) => Regex.IsMatch(Path.GetFileName(path), @"(?i)^[^.].*\.(md|txt)$");

// Cuts a note into passages of about 600 characters, between words where it can, and never in a surrogate pair.
static IEnumerable<string> ReadPassages(string path)
{
    string text = Regex.Replace(ReadText(path), @"\s+", " ").Trim();
    return Regex.Matches(text, @"\S.{0,599}\S{0,40}[\uDC00-\uDFFF]?")
        .Select(words => $"{Path.GetFileName(path)}: {words}");
}

static string ReadText(string path)
{
    try
    {
        string text = File.ReadAllText(path, new UTF8Encoding(false, throwOnInvalidBytes: true));
        return text.Contains('\0') ? throw new DecoderFallbackException() : text;
    }
    catch (DecoderFallbackException)
    {
        throw new IOException($"{path} is not UTF-8 text");
    }
}

async Task RunAsync(string[] passages)
{
    using Model embedder = await Model.LoadAsync(embeddingModel);
    TextEmbedding[] index = await embedder.EmbedAsync(passages);
    async Task<string> FindAsync(string text)
    {
        TextEmbedding query = (await embedder.EmbedAsync([text], new() { PromptName = "query" }))[0];
        var ranked = passages.Zip(index).OrderByDescending(pair => pair.Second.Similarity(query.Vector));
        return string.Join('\n', ranked.Take(2).Select(pair => pair.First));
    }

    using Model model = await Model.LoadAsync(chatModel);
    CallOptions options = new() { MaxTokens = 512, DropTurns = true };
    string saved = Path.Combine(folder, "notes.glydchat");
    bool resumed = File.Exists(saved);
    using Chat chat = resumed ? model.RestoreChat(saved) : model.CreateChat();
    if (!resumed)
    {
        chat.Messages.Add(Message.System("Answer briefly, from the user's notes."));
        chat.Tools.Add(Tool.Create<Search>("search_notes", "Finds passages in the notes."));
        chat.Variables["enable_thinking"] = false;
    }
    Console.WriteLine($"{passages.Length} passages, {chat.Messages.Count} messages. Ask, or type /todo.");

    async Task TakeTurnAsync(string line)
    {
        if (line == "/todo")
        {
            string request = await FindAsync("things to do") + "\n\nWhat must I do next? Answer in JSON.";
            Todo todo = await chat.ExtractAsync<Todo>(request, options);
            Console.WriteLine($"To do: {todo.Task}");
        }
        else if (line != "")
        {
            Response asked = await chat.AskAsync(line, options with { ToolChoice = "required" });
            foreach (ToolCall call in asked.Message.ToolCalls)
            {
                string query = call.GetArguments<Search>().Query;
                string found = await FindAsync(query);
                Console.WriteLine($"Searched for: {query}\n{found}");
                chat.Messages.Add(Message.ToolResult(call, found));
            }
            Response answer = await chat.ReplyAsync(options with { ToolChoice = "none" });
            long? cached = asked.Facts.GetInt64("reused_tokens"), dropped = answer.Facts.GetInt64("dropped_turns");
            Console.WriteLine($"{answer.Text}\n[{cached} tokens cached, {dropped} turns dropped]");
        }
    }

    while (Console.ReadLine()?.Trim() is string line)
    {
        int earlier = chat.Messages.Count;
        try
        {
            await TakeTurnAsync(line);
        }
        catch (GlydException error)
        {
            Console.Error.WriteLine(error.Message);
            chat.Messages.RemoveRange(earlier, chat.Messages.Count - earlier);
        }
        // The KV cache is large, so it is saved only at the end.
        chat.Save(saved, new() { SaveCache = false });
    }
    chat.Save(saved);
}

internal sealed record Search([property: JsonPropertyName("query")] string Query);

internal sealed record Todo([property: JsonPropertyName("task")] string Task);
