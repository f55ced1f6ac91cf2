using System.ComponentModel;
using System.Reflection;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Glyd;

/// <summary>A property or a field that System.Text.Json reads, with the constructor's parameter if it has one.</summary>
internal sealed record Member(JsonPropertyInfo Property, ParameterInfo? Parameter)
{
    /// <summary>Its name in C#.</summary>
    public string Name => (Property.AttributeProvider as MemberInfo)?.Name ?? Property.Name;

    public string? Description =>
        (Attribute<DescriptionAttribute>() ?? Parameter?.GetCustomAttribute<DescriptionAttribute>())?.Description;

    public bool IsRequired =>
        Property.IsRequired ||
        !(Parameter?.HasDefaultValue is true || Attribute<JsonIgnoreAttribute>()?.Condition
            is JsonIgnoreCondition.WhenWritingNull or JsonIgnoreCondition.WhenWritingDefault);

    /// <summary>Lists them in the serializer's order. It gives null if the serializer cannot create the type.</summary>
    public static List<Member>? ListFor(JsonTypeInfo contract)
    {
        ParameterInfo[]? parameters = contract.CreateObject is null ? Constructor(contract.Type)?.GetParameters() : [];
        if (parameters is null)
        {
            return null;
        }
        List<Member> all = contract.Properties
            .Select(property => new Member(property, null))
            .Select(member => member with { Parameter = Array.Find(parameters, member.Takes) })
            .ToList();
        bool everyParameterIsBound = Array.TrueForAll(parameters, one => all.Exists(member => member.Parameter == one));
        return everyParameterIsBound ? all.FindAll(member => member.IsRead(contract)) : null;
    }

    /// <summary>Null where it is not known, which counts as not nullable.</summary>
    public NullabilityInfo? GetNullability(NullabilityInfoContext context) => Property.AttributeProvider switch
    {
        MemberInfo member when IsOfTypeParameter(member) => null,
        PropertyInfo property => context.Create(property),
        FieldInfo field => context.Create(field),
        _ => null,
    };

    // At run time, Box<string> and Box<string?> are one type.
    private static bool IsOfTypeParameter(MemberInfo member) =>
        member.DeclaringType is { IsGenericType: true } owner &&
        owner.GetGenericTypeDefinition().GetMemberWithSameMetadataDefinitionAs(member)
            is PropertyInfo { PropertyType.ContainsGenericParameters: true }
            or FieldInfo { FieldType.ContainsGenericParameters: true };

    // .NET 8's contracts do not say which constructor the serializer has chosen.
    private static ConstructorInfo? Constructor(Type type)
    {
        const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
        return type.IsAbstract ? null
            : Array.Find(type.GetConstructors(Any), one => one.IsDefined(typeof(JsonConstructorAttribute)))
                ?? (type.GetConstructors() is [var only] ? only : null);
    }

    private bool Takes(ParameterInfo parameter) =>
        parameter.ParameterType == Property.PropertyType && Name.Equals(parameter.Name, StringComparison.OrdinalIgnoreCase);

    private bool IsRead(JsonTypeInfo contract)
    {
        JsonObjectCreationHandling shared =
            contract.PreferredPropertyObjectCreationHandling ?? contract.Options.PreferredObjectCreationHandling;
        // A preference of the type or the options holds only where it can, as for a list that is filled in place.
        bool populated = Property.ObjectCreationHandling is JsonObjectCreationHandling own
            ? own == JsonObjectCreationHandling.Populate
            : shared == JsonObjectCreationHandling.Populate && contract.CreateObject is not null && CanBePopulated();
        return !Property.IsExtensionData &&
            (Property.Set is not null || (Property.Get is not null && (Parameter is not null || populated)));
    }

    private bool CanBePopulated()
    {
        Type type = Property.PropertyType;
        JsonTypeInfo contract = Property.Options.GetTypeInfo(type);
        return !type.IsValueType && contract.Kind != JsonTypeInfoKind.None && contract.CreateObject is not null;
    }

    private T? Attribute<T>() =>
        (T?)Property.AttributeProvider?.GetCustomAttributes(typeof(T), inherit: false).FirstOrDefault();
}
