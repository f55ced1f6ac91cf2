using System.Buffers;
using System.Text;
using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>Writes a chat's parts as the JSON of a request, which is also how they are saved.</summary>
internal static class RequestWriter
{
    public static string Write(IEnumerable<Message> messages, IReadOnlyCollection<Tool> tools, JsonObject variables)
    {
        Refuse("variables", variables.ContainsKey, ["messages", "tools", "continue_final_message"]);
        var buffer = new ArrayBufferWriter<byte>();
        // The escapes for HTML would make most text six times as long, and a request's size has a limit.
        using (var json = new Utf8JsonWriter(buffer, new() { Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping }))
        {
            json.WriteStartObject();
            json.WriteObjects("messages", messages, WriteMessage);
            json.WriteAny("tools", tools, WriteTool);
            foreach ((string key, JsonNode? value) in variables)
            {
                json.WritePropertyName(key);
                JsonSerializer.Serialize(json, value, Schema.DefaultOptions);
            }
            json.WriteEndObject();
        }
        return Encoding.UTF8.GetString(buffer.WrittenSpan);
    }

    private static void WriteMessage(Utf8JsonWriter json, Message message)
    {
        Refuse("a message's extra keys", message.Extra.ContainsKey, RequestReader.MessageKeys);
        json.WriteString("role", message.Role);
        json.WriteString("content", message.Content);
        json.WriteOptional("reasoning_content", message.Thinking);
        json.WriteAny("tool_calls", message.ToolCalls, WriteCall);
        json.WriteAny("invalid_tool_calls", message.InvalidToolCalls, WriteInvalidCall);
        json.WriteOptional("tool_call_id", message.ToolCallId);
        foreach ((string key, JsonElement value) in message.Extra)
        {
            json.WritePropertyName(key);
            value.WriteTo(json);
        }
    }

    private static void WriteCall(Utf8JsonWriter json, ToolCall call)
    {
        json.WriteString("id", call.Id);
        json.WriteString("type", "function");
        json.WriteStartObject("function");
        json.WriteString("name", call.Name);
        json.WriteVerbatim("arguments", call.Arguments, call.Name);
        json.WriteEndObject();
    }

    private static void WriteInvalidCall(Utf8JsonWriter json, InvalidToolCall call)
    {
        json.WriteString("text", call.Text);
        json.WriteString("reason", call.Reason);
    }

    private static void WriteTool(Utf8JsonWriter json, Tool tool)
    {
        json.WriteString("type", "function");
        json.WriteStartObject("function");
        json.WriteString("name", tool.Name);
        json.WriteString("description", tool.Description);
        json.WriteVerbatim("parameters", tool.Parameters, tool.Name);
        json.WriteEndObject();
    }

    private static void WriteObjects<T>(
        this Utf8JsonWriter json, string key, IEnumerable<T> items, Action<Utf8JsonWriter, T> writeMembers)
    {
        json.WriteStartArray(key);
        foreach (T item in items)
        {
            json.WriteStartObject();
            writeMembers(json, item);
            json.WriteEndObject();
        }
        json.WriteEndArray();
    }

    private static void WriteAny<T>(
        this Utf8JsonWriter json, string key, IReadOnlyCollection<T> items, Action<Utf8JsonWriter, T> writeMembers)
    {
        if (items.Count > 0)
        {
            json.WriteObjects(key, items, writeMembers);
        }
    }

    private static void WriteOptional(this Utf8JsonWriter json, string key, string? text)
    {
        if (text is not null)
        {
            json.WriteString(key, text);
        }
    }

    private static void WriteVerbatim(this Utf8JsonWriter json, string key, string? value, string tool)
    {
        if (value is null)
        {
            return;
        }
        // WriteRawValue's own check allows fewer levels than the library does.
        RequestReader.Parse(value, $"the {key} of {tool}").Dispose();
        json.WritePropertyName(key);
        json.WriteRawValue(value, skipInputValidation: true);
    }

    private static void Refuse(string what, Predicate<string> has, string[] reserved)
    {
        if (Array.Find(reserved, has) is string key)
        {
            throw new GlydException(ErrorCode.Argument, $"{what} must not include \"{key}\"");
        }
    }
}
