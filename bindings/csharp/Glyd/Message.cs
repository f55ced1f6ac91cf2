using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>One text message in a conversation.</summary>
public sealed record Message
{
    /// <summary>A turn of any role.</summary>
    public Message(string role, string content) => (Role, Content) = (role, content);

    /// <summary>Such as "system", "user", "assistant" or "tool".</summary>
    public string Role { get; init; }

    /// <summary>The message's text.</summary>
    public string Content { get; init; }

    /// <summary>Instructions for the model.</summary>
    public static Message System(string text) => new("system", text);

    /// <summary>The user's message.</summary>
    public static Message User(string text) => new("user", text);

    /// <summary>The model's message.</summary>
    public static Message Assistant(string text) => new("assistant", text);

    /// <summary>
    /// The JSON that <see cref="Sequence.Chat"/> takes for plain messages. For tools and the template's other
    /// variables, serialize an object of your own.
    /// </summary>
    public static string ToRequest(params Message[] messages)
    {
        JsonNode[] turns = Array.ConvertAll(
            messages, message => new JsonObject { ["role"] = message.Role, ["content"] = message.Content });
        return new JsonObject { ["messages"] = new JsonArray(turns) }.ToJsonString();
    }
}
