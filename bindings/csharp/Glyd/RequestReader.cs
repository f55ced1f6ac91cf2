using System.Text.Json;
using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>Reads a saved request, or a reply's message. It refuses whatever the next save would lose.</summary>
internal static class RequestReader
{
    /// <summary>As in the library.</summary>
    public const int MaxDepth = 128;

    public static readonly string[] MessageKeys =
        ["role", "content", "reasoning_content", "tool_calls", "invalid_tool_calls", "tool_call_id"];

    private static readonly JsonDocumentOptions Options = new() { MaxDepth = MaxDepth };

    public static JsonDocument Parse(string text, string what)
    {
        try
        {
            return JsonDocument.Parse(text, Options);
        }
        catch (JsonException cause)
        {
            throw new GlydException(ErrorCode.Argument, $"{what} must be JSON", cause);
        }
    }

    public static void Read(string request, Chat chat)
    {
        using JsonDocument document = Parse(request, "the request");
        chat.Messages.AddRange(Items(document.RootElement, "messages", ReadMessage));
        chat.Tools.AddRange(Items(document.RootElement, "tools", ReadTool));
        foreach (JsonProperty variable in Others(document.RootElement, ["messages", "tools"]))
        {
            chat.Variables[variable.Name] = JsonNode.Parse(variable.Value.GetRawText(), documentOptions: Options);
        }
    }

    public static Message ReadMessage(string message)
    {
        using JsonDocument document = Parse(message, "the message");
        return ReadMessage(document.RootElement);
    }

    private static Message ReadMessage(JsonElement json)
    {
        Dictionary<string, JsonElement> extra = [];
        foreach (JsonProperty other in Others(json, MessageKeys))
        {
            extra[other.Name] = other.Value.Clone();
        }
        return new(Text(json, "role") ?? "", Text(json, "content") ?? "")
        {
            Thinking = Text(json, "reasoning_content"),
            ToolCalls = Items(json, "tool_calls", ReadCall),
            InvalidToolCalls = Items(json, "invalid_tool_calls", ReadInvalidCall),
            ToolCallId = Text(json, "tool_call_id"),
            Extra = extra,
        };
    }

    private static ToolCall ReadCall(JsonElement json)
    {
        JsonElement function = Only(Member(Only(json, "id", "type", "function"), "function"), "name", "arguments");
        JsonElement? arguments = Member(function, "arguments");
        // OpenAI's API has them as a string of JSON.
        string? text = arguments?.ValueKind == JsonValueKind.String ? arguments?.GetString() : arguments?.GetRawText();
        return new(Text(json, "id") ?? "", Text(function, "name") ?? "", text ?? "{}");
    }

    private static InvalidToolCall ReadInvalidCall(JsonElement json) =>
        new(Text(Only(json, "text", "reason"), "text") ?? "", Text(json, "reason") ?? "");

    private static Tool ReadTool(JsonElement json)
    {
        JsonElement function =
            Only(Member(Only(json, "type", "function"), "function"), "name", "description", "parameters");
        return new(
            Text(function, "name") ?? "", Text(function, "description") ?? "",
            Member(function, "parameters")?.GetRawText());
    }

    private static JsonElement? Member(JsonElement json, string key) =>
        json.TryGetProperty(key, out JsonElement value) && value.ValueKind != JsonValueKind.Null ? value : null;

    private static string? Text(JsonElement json, string key) => Member(json, key) switch
    {
        null => null,
        { ValueKind: JsonValueKind.String } text => text.GetString(),
        _ => throw Unsupported($"\"{key}\" that is not a string"),
    };

    private static T[] Items<T>(JsonElement json, string key, Func<JsonElement, T> read) => Member(json, key) switch
    {
        null => [],
        { ValueKind: JsonValueKind.Array } items => items.EnumerateArray().Select(read).ToArray(),
        _ => throw Unsupported($"\"{key}\" that is not a list"),
    };

    private static JsonProperty[] Others(JsonElement? json, string[] known) =>
        json is { ValueKind: JsonValueKind.Object } members
            ? members.EnumerateObject().Where(member => !known.Contains(member.Name)).ToArray()
            : throw Unsupported("a message, a tool or a call that is not an object");

    private static JsonElement Only(JsonElement? json, params string[] known) =>
        Others(json, known) is [var other, ..]
            ? throw Unsupported($"the key \"{other.Name}\" of a tool or a call")
            : json.GetValueOrDefault();

    private static GlydException Unsupported(string what) => new(ErrorCode.Unsupported, $"a Chat cannot hold {what}");
}
