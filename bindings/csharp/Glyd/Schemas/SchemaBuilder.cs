using System.Reflection;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Glyd;

/// <summary>Describes a type from System.Text.Json's own contract for it. A "place" names a member in errors.</summary>
internal sealed class SchemaBuilder(Type root, JsonSerializerOptions options, Dictionary<Type, string> shared)
{
    private readonly HashSet<Type> _seen = [];
    private readonly JsonObject _definitions = [];
    private readonly NullabilityInfoContext _nullability = new();

    public static JsonObject Build(Type type, JsonSerializerOptions options)
    {
        // As the serializer does at its first use of them.
        options.MakeReadOnly(populateMissingResolver: true);
        // The first pass finds the types that occur more than once, and the second refers to them.
        Dictionary<Type, string> shared = [];
        new SchemaBuilder(type, options, shared).Describe(type, null, type.Name);
        var builder = new SchemaBuilder(type, options, shared);
        JsonObject schema = builder.Describe(type, null, type.Name);
        if (builder._definitions.Count > 0)
        {
            schema["$defs"] = builder._definitions;
        }
        return schema;
    }

    private static GlydException Refuse(Type type, string place, string reason) =>
        new(ErrorCode.Unsupported, $"no schema for {place}, with {type}: {reason}");

    private static bool IsBuiltIn(JsonConverter converter) =>
        converter.GetType().Assembly == typeof(JsonSerializer).Assembly;

    private static Type[]? ArgumentsOf(Type type, Type generic) =>
        type.GetInterfaces().Prepend(type)
            .FirstOrDefault(one => one.IsGenericType && one.GetGenericTypeDefinition() == generic)?.GenericTypeArguments;

    private static JsonObject AnyOf(params JsonNode[] choices) => new() { ["anyOf"] = new JsonArray(choices) };

    private JsonObject Describe(Type type, NullabilityInfo? nullability, string place, JsonConverter? converter = null)
    {
        Type? underlying = Nullable.GetUnderlyingType(type);
        if (underlying is not null && !IsBuiltIn(Contract(type, place).Converter))
        {
            throw Refuse(type, place, "it has a converter of its own");
        }
        JsonObject schema = DescribeValue(underlying ?? type, nullability, place, converter);
        bool nullable = underlying is not null ||
            nullability is { ReadState: NullabilityState.Nullable, WriteState: not NullabilityState.NotNull };
        return nullable ? AnyOf(schema, new JsonObject { ["type"] = "null" }) : schema;
    }

    private JsonObject DescribeValue(Type type, NullabilityInfo? nullability, string place, JsonConverter? converter)
    {
        if (type.IsEnum)
        {
            return DescribeEnum(type, place, converter);
        }
        JsonTypeInfo contract = Contract(type, place);
        if (converter is not null || !IsBuiltIn(contract.Converter))
        {
            throw Refuse(type, place, "it has a converter of its own");
        }
        return contract.Kind switch
        {
            JsonTypeInfoKind.None => ScalarSchemas.Find(type) ?? throw Refuse(type, place, "the type is not supported"),
            JsonTypeInfoKind.Object => Once(type, () => DescribeObject(contract, place)),
            // The items of List<T> and its like may be nullable in one place and not in another.
            _ when type.IsArray || type.Namespace?.StartsWith("System.", StringComparison.Ordinal) is true =>
                DescribeCollection(contract, nullability, place),
            _ => Once(type, () => DescribeCollection(contract, null, place)),
        };
    }

    private JsonTypeInfo Contract(Type type, string place)
    {
        try
        {
            return options.GetTypeInfo(type);
        }
        catch (Exception cause) when (cause is InvalidOperationException or NotSupportedException)
        {
            throw Refuse(type, place, cause.Message);
        }
    }

    // For a type that may contain itself.
    private JsonObject Once(Type type, Func<JsonObject> describe)
    {
        if (_seen.Add(type))
        {
            JsonObject schema = describe();
            if (!shared.TryGetValue(type, out string? name))
            {
                return schema;
            }
            _definitions[name] = schema;
        }
        else if (type == root)
        {
            return new() { ["$ref"] = "#" };
        }
        shared.TryAdd(type, $"Type{shared.Count + 1}");
        return new() { ["$ref"] = $"#/$defs/{shared[type]}" };
    }

    // Whatever the converter, it has few enough values to be asked for each.
    private JsonObject DescribeEnum(Type type, string place, JsonConverter? converter)
    {
        if (type.IsDefined(typeof(FlagsAttribute)))
        {
            throw Refuse(type, place, "it is a set of flags; use a list of a plain enum");
        }
        JsonSerializerOptions writing = options;
        Type declared = type;
        if (converter is not null)
        {
            writing = new(options);
            writing.Converters.Insert(0, converter);
            declared = converter.CanConvert(type) ? type : typeof(Nullable<>).MakeGenericType(type);
        }
        IEnumerable<object> values = Enum.GetValues(type).Cast<object>().Distinct();
        JsonNode?[] written = values.Select(value => JsonSerializer.SerializeToNode(value, declared, writing)).ToArray();
        return written.Length > 0 ? new() { ["enum"] = new JsonArray(written) } : throw Refuse(type, place, "it has no values");
    }

    private JsonObject DescribeCollection(JsonTypeInfo contract, NullabilityInfo? nullability, string place)
    {
        Type type = contract.Type;
        bool isDictionary = contract.Kind == JsonTypeInfoKind.Dictionary;
        try
        {
            JsonSerializer.Deserialize(isDictionary ? "{}" : "[]", contract);
        }
        catch (NotSupportedException)
        {
            throw Refuse(type, place, "System.Text.Json cannot create it");
        }
        if (ArgumentsOf(type, typeof(IEnumerable<>)) is not [Type item])
        {
            throw Refuse(type, place, "it is not an IEnumerable<T>");
        }
        NullabilityInfo? ofItems = nullability?.ElementType ?? nullability?.GenericTypeArguments.LastOrDefault();
        if (!isDictionary)
        {
            return new() { ["type"] = "array", ["items"] = Describe(item, ofItems, place) };
        }
        return item.GenericTypeArguments is [Type key, Type value] && key == typeof(string)
            ? new() { ["type"] = "object", ["additionalProperties"] = Describe(value, ofItems, place) }
            : throw Refuse(type, place, "its keys are not strings");
    }

    private JsonObject DescribeObject(JsonTypeInfo contract, string place)
    {
        if (contract.PolymorphismOptions is not JsonPolymorphismOptions family)
        {
            return DescribeMembers(contract, place, []);
        }
        List<JsonNode> choices = [];
        // Without a discriminator, a derived type is read as its base.
        foreach (JsonDerivedType derived in family.DerivedTypes.Where(derived => derived.TypeDiscriminator is not null))
        {
            JsonNode tag = derived.TypeDiscriminator is int number ? number : (JsonNode)(string)derived.TypeDiscriminator!;
            JsonObject first = new() { [family.TypeDiscriminatorPropertyName] = new JsonObject { ["const"] = tag } };
            choices.Add(DescribeMembers(Contract(derived.DerivedType, place), place, first));
        }
        if (!contract.Type.IsAbstract || choices.Count == 0)
        {
            choices.Add(DescribeMembers(contract, place, []));
        }
        return AnyOf([.. choices]);
    }

    private JsonObject DescribeMembers(JsonTypeInfo contract, string place, JsonObject properties)
    {
        List<Member> members =
            Member.ListFor(contract) ?? throw Refuse(contract.Type, place, "System.Text.Json cannot create it");
        // A tuple, for one, would come back with its defaults whatever the model was asked.
        bool hasData = contract.Properties.Any(property => !property.IsExtensionData) ||
            contract.Type.GetFields(BindingFlags.Instance | BindingFlags.Public).Length > 0;
        if (hasData && members.Count == 0 && properties.Count == 0)
        {
            throw Refuse(contract.Type, place, "System.Text.Json would set none of its members");
        }
        var required = new JsonArray(properties.Select(first => (JsonNode)first.Key).ToArray());
        foreach (Member member in members)
        {
            JsonPropertyInfo property = member.Property;
            JsonObject schema = Describe(
                property.PropertyType, member.GetNullability(_nullability), $"{place}.{member.Name}", property.CustomConverter);
            if (member.Description is string description)
            {
                schema["description"] = description;
            }
            properties[property.Name] = schema;
            if (member.IsRequired)
            {
                required.Add((JsonNode)property.Name);
            }
        }
        bool takesOthers = contract.Properties.Any(property => property.IsExtensionData);
        return new()
        {
            ["type"] = "object",
            ["properties"] = properties,
            ["required"] = required,
            ["additionalProperties"] = takesOthers,
        };
    }
}
