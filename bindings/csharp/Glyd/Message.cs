using System.Collections.ObjectModel;
using System.Text.Json;

namespace Glyd;

/// <summary>One message of a conversation. To edit one, use <c>with</c>.</summary>
public sealed record Message
{
    /// <summary>A turn of any role.</summary>
    public Message(string role, string content) => (Role, Content) = (role, content);

    /// <summary>Such as "system", "user", "assistant" or "tool".</summary>
    public string Role { get; init; }

    /// <summary>The message's text.</summary>
    public string Content { get; init; }

    /// <summary>The reasoning that the model wrote before its answer.</summary>
    public string? Thinking { get; init; }

    /// <summary>The tools that the model asks you to run.</summary>
    public IReadOnlyList<ToolCall> ToolCalls { get; init; } = [];

    /// <summary>Calls that cannot be run, such as one that a limit on tokens cut short.</summary>
    public IReadOnlyList<InvalidToolCall> InvalidToolCalls { get; init; } = [];

    /// <summary>In a tool's result, the id of the call that it answers.</summary>
    public string? ToolCallId { get; init; }

    /// <summary>Any other keys. They are saved with the message, and the chat template can read them.</summary>
    public IReadOnlyDictionary<string, JsonElement> Extra { get; init; } = ReadOnlyDictionary<string, JsonElement>.Empty;

    /// <summary>Instructions for the model.</summary>
    public static Message System(string text) => new("system", text);

    /// <summary>The user's message.</summary>
    public static Message User(string text) => new("user", text);

    /// <summary>The model's message.</summary>
    public static Message Assistant(string text) => new("assistant", text);

    /// <summary>What a tool gave for a call.</summary>
    public static Message ToolResult(ToolCall call, string text) => new("tool", text) { ToolCallId = call.Id };

    /// <summary>
    /// The JSON that <see cref="Sequence.Chat"/> takes for these messages. For tools and the template's other
    /// variables, use a <see cref="Chat"/>.
    /// </summary>
    public static string ToRequest(params Message[] messages) => RequestWriter.Write(messages, [], []);

    /// <summary>Compares the lists by their items.</summary>
    public bool Equals(Message? other) =>
        other is not null &&
        (Role, Content, Thinking, ToolCallId) == (other.Role, other.Content, other.Thinking, other.ToolCallId) &&
        ToolCalls.SequenceEqual(other.ToolCalls) && InvalidToolCalls.SequenceEqual(other.InvalidToolCalls) &&
        Extra.Count == other.Extra.Count &&
        Extra.All(own => other.Extra.TryGetValue(own.Key, out JsonElement value) &&
            JsonSerializer.Serialize(value) == JsonSerializer.Serialize(own.Value));

    /// <inheritdoc/>
    public override int GetHashCode() => HashCode.Combine(Role, Content, Thinking, ToolCallId);
}
