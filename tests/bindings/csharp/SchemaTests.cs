using System.Collections.Immutable;
using System.Collections.ObjectModel;
using System.ComponentModel;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;
using static Glyd.Checks.Support;

namespace Glyd.Checks;

internal static class SchemaTests
{
    private enum Mood { VeryGlad, Sad, Down = Sad }

    private sealed record Numbers(sbyte Small, ulong Large, Int128 Huge, Half Half, float Single, decimal Money, Mood? Mood);

    private sealed record Texts(
        char Letter, Guid Id, DateTime Moment, DateTimeOffset Zoned, DateOnly Day, TimeOnly Time, TimeSpan Span, byte[] Bytes);

    private sealed record Containers(
        ImmutableArray<bool> Fixed, ISet<Mood> Set, IReadOnlyDictionary<string, bool?> Map, Tree Tree, Tree? Other, Nest Nest,
        Shape Shape, KeyValuePair<bool, int> Pair, JsonElement Any);

    private sealed record Tree(List<Tree> Children);

    private sealed class Nest : List<Nest>;

    [JsonDerivedType(typeof(Circle), "circle")]
    [JsonDerivedType(typeof(Framed), 2)]
    private abstract record Shape;

    private sealed record Circle(byte Radius) : Shape;

    private sealed record Framed(Shape Inside) : Shape;

    private sealed record Note(
        [Description("A few words.")] string Title, List<string?>? Tags, Box<bool[]> Box, Note? Reply = null);

    private sealed record Box<T>(T Value);

    private class Base
    {
        public int Inherited { get; set; }
    }

    private sealed class Attributed : Base
    {
        public int Field = 1;

        [JsonInclude]
        public int IncludedField = 1;

        [JsonConstructor]
        public Attributed(int bound) => Bound = bound;

        public Attributed()
        {
        }

        [JsonPropertyName("re/named")]
        public int Bound { get; }

        [JsonPropertyOrder(-1)]
        public int First { get; init; }

        [JsonIgnore]
        public Action? Ignored { get; set; }

        public int Computed => Bound + Field;

        public int PrivatelySet { get; private set; }

        [JsonInclude]
        public int Included { get; private set; }

        [JsonIgnore(Condition = JsonIgnoreCondition.WhenWritingDefault)]
        public int Optional { get; set; }
    }

    private sealed class Filled
    {
        [JsonObjectCreationHandling(JsonObjectCreationHandling.Populate)]
        public List<int> InPlace { get; } = [];

        public List<int> Untouched { get; } = [];
    }

    private sealed record Converted(
        [property: JsonConverter(typeof(JsonStringEnumConverter))] Mood? Named, Mood Numbered);

    private sealed record Holder<T>(T Bad);

    private sealed record OwnConverter([property: JsonConverter(typeof(Opaque))] int Bad);

    private sealed class Opaque : JsonConverter<int>
    {
        public override int Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) => reader.GetInt32();

        public override void Write(Utf8JsonWriter writer, int value, JsonSerializerOptions options) => writer.WriteNumberValue(value);
    }

    private sealed class Unbound(int other)
    {
        public int Value => other;
    }

    public static async Task WhateverASchemaAllowsIsDeserialized()
    {
        using Model model = Load();
        await WritesOnlyWhatIsRead<Numbers>(model);
        await WritesOnlyWhatIsRead<Texts>(model);
        await WritesOnlyWhatIsRead<Containers>(model);
        await WritesOnlyWhatIsRead<Shape>(model);
        await WritesOnlyWhatIsRead<Attributed>(model);
    }

    public static void ASchemaSaysWhatIsOptionalNullableAndRecursive()
    {
        const string Expected = """
            {"type": "object", "properties": {
              "Title": {"type": "string", "description": "A few words."},
              "Tags": {"anyOf": [{"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "null"}]}}, {"type": "null"}]},
              "Box": {"type": "object", "properties": {"Value": {"type": "array", "items": {"type": "boolean"}}},
                      "required": ["Value"], "additionalProperties": false},
              "Reply": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}},
             "required": ["Title", "Tags", "Box"], "additionalProperties": false}
            """;
        Assert(JsonNode.DeepEquals(JsonNode.Parse(Schema.For<Note>()), JsonNode.Parse(Expected)));
    }

    public static void MembersAreThoseThatTheSerializerReads()
    {
        // A key is read if its value comes back.
        JsonObject written = JsonSerializer.SerializeToNode(new Attributed { Optional = 1 })!.AsObject();
        IEnumerable<string> read = written.Select(member => member.Key).Where(key =>
            (int?)JsonSerializer.SerializeToNode(new JsonObject { [key] = 7 }.Deserialize<Attributed>())![key] == 7);
        Assert(Keys<Attributed>().SequenceEqual(read) && read.Count() == 6);
        Assert(JsonNode.Parse(Schema.For<Attributed>())!["required"]!.AsArray().Count == 5);
        Assert(Keys<Attributed>(new() { IncludeFields = true }).Contains("Field"));
        Assert(Keys<Attributed>(new(JsonSerializerDefaults.Web)).First() == "first");
        Assert(Keys<Filled>().SequenceEqual(["InPlace"]));
        Assert(Keys<Filled>(new() { PreferredObjectCreationHandling = JsonObjectCreationHandling.Populate }).Count() == 2);
    }

    public static void EnumsAreAsTheirConvertersWriteThem()
    {
        JsonSerializerOptions snake = new() { Converters = { new JsonStringEnumConverter(JsonNamingPolicy.SnakeCaseLower) } };
        Assert(Schema.For<Mood>(snake).StartsWith("""{"enum":["very_glad",""", StringComparison.Ordinal));
        JsonNode members = JsonNode.Parse(Schema.For<Converted>(JsonSerializerOptions.Default))!["properties"]!;
        Assert((string?)members["Named"]!["anyOf"]![0]!["enum"]![0] == "VeryGlad");
        Assert(members["Numbered"]!.ToJsonString() == """{"enum":[0,1]}""");
    }

    public static void WhatCannotBeDescribedIsRefusedByName()
    {
        Func<JsonSerializerOptions?, string>[] schemas =
        [
            Schema.For<Holder<Action>>,
            Schema.For<Holder<nint>>,
            Schema.For<Holder<(int, int)>>,
            Schema.For<Holder<int[,]>>,
            Schema.For<Holder<IDisposable>>,
            Schema.For<Holder<FileShare>>,
            Schema.For<Holder<Dictionary<int, int>>>,
            Schema.For<Holder<Unbound>>,
            Schema.For<List<Holder<ReadOnlyCollection<int>>>>,
            Schema.For<Holder<System.Collections.ArrayList>>,
            Schema.For<OwnConverter>,
            _ => Schema.For<Holder<int?>>(new() { Converters = { new Opaque() } }),
        ];
        foreach (Func<JsonSerializerOptions?, string> schema in schemas)
        {
            var refusal = Throws<GlydException>(() => schema(null));
            Assert(refusal.Code == ErrorCode.Unsupported && refusal.Message.Contains(".Bad, with "), refusal.Message);
        }
    }

    private static IEnumerable<string> Keys<T>(JsonSerializerOptions? json = null) =>
        JsonNode.Parse(Schema.For<T>(json))!["properties"]!.AsObject().Select(member => member.Key);

    // The model is random, so it tries whatever the schema allows.
    private static async Task WritesOnlyWhatIsRead<T>(Model model)
    {
        JsonSerializerOptions strict = new(Schema.DefaultOptions) { UnmappedMemberHandling = JsonUnmappedMemberHandling.Disallow };
        Dictionary<int, double> biases = " \t\n\r".ToDictionary(space => (int)space, _ => -100.0);
        (biases['"'], biases[']'], biases['n']) = (3, 0.5, 1);
        for (int seed = 0; seed < 8; seed++)
        {
            using Chat chat = model.CreateChat();
            Assert(await chat.ExtractAsync<T>("a", new() { Seed = seed, Temperature = 1, Biases = biases }, strict) is not null);
        }
    }
}
