using System.Text.Json;
using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>What System.Text.Json's own converters accept for the types that have no members or items.</summary>
internal static class ScalarSchemas
{
    private const string Clock = @"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,7})?";
    private const string Base64 = "[A-Za-z0-9+/]";

    /// <summary>Null for a type that is not among them.</summary>
    public static JsonObject? Find(Type type) => Schemas.TryGetValue(type, out Func<JsonObject>? make) ? make() : null;

    private static readonly Dictionary<Type, Func<JsonObject>> Schemas = new()
    {
        [typeof(bool)] = () => Of("boolean"),
        [typeof(string)] = () => Of("string"),
        [typeof(char)] = () => Text(@"^[\u0000-\uD7FF\uE000-\uFFFF]$"),
        [typeof(sbyte)] = () => Of("integer", "int8"),
        [typeof(byte)] = () => Of("integer", "uint8"),
        [typeof(short)] = () => Of("integer", "int16"),
        [typeof(ushort)] = () => Of("integer", "uint16"),
        [typeof(int)] = () => Of("integer", "int32"),
        [typeof(uint)] = () => Of("integer", "uint32"),
        [typeof(long)] = () => Of("integer", "int64"),
        [typeof(ulong)] = () => Of("integer", "uint64"),
        [typeof(Int128)] = () => Of("integer", "int128"),
        [typeof(UInt128)] = () => Of("integer", "uint128"),
        [typeof(Half)] = () => Within(65504),
        [typeof(float)] = () => Within(3.4e38),
        [typeof(double)] = () => Of("number"),
        [typeof(decimal)] = () => Within(7.9e28),
        [typeof(Guid)] = () => Of("string", "uuid"),
        [typeof(Uri)] = () => Of("string", "uri"),
        [typeof(DateOnly)] = () => Of("string", "date"),
        [typeof(DateTime)] = Moment,
        [typeof(DateTimeOffset)] = Moment,
        [typeof(TimeOnly)] = () => Text($"^{Clock}$"),
        [typeof(TimeSpan)] = () => Text($@"^-?([0-9]{{1,7}}\.)?{Clock}$"),
        [typeof(byte[])] = () => Text($"^({Base64}{{4}})*({Base64}[AQgw]==|{Base64}{{2}}[AEIMQUYcgkosw048]=)?$"),
        [typeof(object)] = () => [],
        [typeof(JsonElement)] = () => [],
        [typeof(JsonNode)] = () => [],
        [typeof(JsonObject)] = () => Of("object"),
        [typeof(JsonArray)] = () => Of("array"),
    };

    private static JsonObject Of(string type) => new() { ["type"] = type };

    private static JsonObject Of(string type, string format) => new() { ["type"] = type, ["format"] = format };

    private static JsonObject Text(string pattern) => new() { ["type"] = "string", ["pattern"] = pattern };

    private static JsonObject Within(double most) => new() { ["type"] = "number", ["minimum"] = -most, ["maximum"] = most };

    // RFC 3339 allows larger offsets than .NET does.
    private static JsonObject Moment() =>
        new() { ["type"] = "string", ["format"] = "date-time", ["pattern"] = "(Z|[+-](0[0-9]|1[0-3]):..|[+-]14:00)$" };
}
