using System.Collections.ObjectModel;
using Glyd.Interop;

namespace Glyd;

/// <summary>A snapshot of read-only values, under the keys that glyd.h lists.</summary>
public sealed class Facts
{
    internal Facts(Dictionary<string, object> values) => All = values.AsReadOnly();

    /// <summary>Every fact: a long, a double or a string.</summary>
    public ReadOnlyDictionary<string, object> All { get; }

    /// <summary>The fact "cpu_reason", of a model or of the system.</summary>
    public CpuReason? CpuReason => (CpuReason?)GetInt64("cpu_reason");

    /// <summary>Null if the fact is absent, or of another type.</summary>
    public long? GetInt64(string key) => All.GetValueOrDefault(key) as long?;

    /// <inheritdoc cref="GetInt64"/>
    public double? GetDouble(string key) => All.GetValueOrDefault(key) as double?;

    /// <inheritdoc cref="GetInt64"/>
    public string? GetString(string key) => All.GetValueOrDefault(key) as string;

    /// <summary>Copies and frees the result of a call, or throws its error.</summary>
    internal static Facts Take(nint error, nint facts, Call? call = null)
    {
        try
        {
            Action<nint> check = call is null ? failure => Calls.Check(failure) : call.Check;
            check(error);
            return Copy(facts);
        }
        finally
        {
            Native.glyd_facts_free(facts);
        }
    }

    internal static unsafe Facts Copy(nint facts)
    {
        var values = new Dictionary<string, object>();
        byte* name;
        for (nuint index = 0; (name = Native.glyd_facts_key(facts, index, out int type)) != null; index++)
        {
            string key = Calls.Text(name);
            switch ((NativeType)type)
            {
                case NativeType.Int:
                    Calls.Check(Native.glyd_facts_int(facts, key, out long integer));
                    values[key] = integer;
                    break;
                case NativeType.Float:
                    Calls.Check(Native.glyd_facts_float(facts, key, out double real));
                    values[key] = real;
                    break;
                case NativeType.Text:
                    Calls.Check(Native.glyd_facts_text(facts, key, out byte* text));
                    values[key] = Calls.Text(text);
                    break;
            }
        }
        return new(values);
    }
}
