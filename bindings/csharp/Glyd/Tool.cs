using System.Text.Json;
using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>A function of yours that the model may ask you to run.</summary>
/// <param name="Name">The name that its calls have.</param>
/// <param name="Description">What it does, for the model to read.</param>
/// <param name="Parameters">The JSON Schema of its arguments, or null if it takes none.</param>
public sealed record Tool(string Name, string Description, string? Parameters = null)
{
    /// <summary>A tool whose arguments are a class or a record, with the schema of <see cref="Schema.For"/>.</summary>
    public static Tool Create<TArguments>(string name, string description, JsonSerializerOptions? json = null)
    {
        JsonObject schema = SchemaBuilder.Build(typeof(TArguments), json ?? Schema.DefaultOptions);
        return (string?)schema["type"] is null or "object"
            ? new(name, description, Schema.Text(schema))
            : throw new GlydException(ErrorCode.Argument, $"the arguments of {name} are not a JSON object");
    }
}

/// <summary>The model's request that you run a tool. Answer it with <see cref="Message.ToolResult"/>.</summary>
/// <param name="Id">What ties the result to the call.</param>
/// <param name="Name">The tool's name.</param>
/// <param name="Arguments">A JSON object that follows the tool's schema.</param>
public sealed record ToolCall(string Id, string Name, string Arguments)
{
    /// <summary>Reads the arguments. Pass the options that you gave to <see cref="Tool.Create"/>.</summary>
    public T GetArguments<T>(JsonSerializerOptions? json = null) => Schema.Read<T>(Arguments, json);
}

/// <summary>A tool call that cannot be run.</summary>
/// <param name="Text">The call as the model wrote it.</param>
/// <param name="Reason">What is wrong with it.</param>
public sealed record InvalidToolCall(string Text, string Reason);
