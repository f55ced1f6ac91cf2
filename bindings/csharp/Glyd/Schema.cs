using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;

namespace Glyd;

/// <summary>JSON Schemas for your types.</summary>
public static class Schema
{
    /// <summary>The options for any call that is given none: System.Text.Json's defaults, with enums by name.</summary>
    public static JsonSerializerOptions DefaultOptions { get; } = MakeDefaultOptions();

    /// <summary>Returns the JSON Schema of what System.Text.Json reads into a <typeparamref name="T"/>.</summary>
    /// <remarks>
    /// A member is required unless its constructor parameter has a default, or it has a <c>JsonIgnore</c> condition. It
    /// may be null if its type is nullable. A <c>Description</c> attribute explains a tool's argument to the model. A
    /// type that cannot be described fails as <see cref="ErrorCode.Unsupported"/>, and the message names the member.
    /// </remarks>
    public static string For<T>(JsonSerializerOptions? json = null) =>
        Text(SchemaBuilder.Build(typeof(T), json ?? DefaultOptions));

    internal static string Text(JsonObject schema) => schema.ToJsonString(DefaultOptions);

    internal static T Read<T>(string document, JsonSerializerOptions? json)
    {
        try
        {
            return JsonSerializer.Deserialize<T>(document, json ?? DefaultOptions)!;
        }
        catch (JsonException cause)
        {
            throw new GlydException(ErrorCode.Argument, $"{typeof(T)} cannot be read from what the model wrote", cause);
        }
    }

    private static JsonSerializerOptions MakeDefaultOptions()
    {
        var options = new JsonSerializerOptions
        {
            Converters = { new JsonStringEnumConverter() },
            Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping,
            MaxDepth = RequestReader.MaxDepth,
        };
        options.MakeReadOnly(populateMissingResolver: true);
        return options;
    }
}
