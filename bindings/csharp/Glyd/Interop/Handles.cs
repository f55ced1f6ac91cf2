using System.Runtime.InteropServices;
using System.Text;

namespace Glyd.Interop;

/// <summary>An object of the library. Children keep their parents alive, so finalizers may run in any order.</summary>
internal abstract class Handle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    /// <summary>What the library may call back until the object is freed.</summary>
    public GCHandle Callback { private get; set; }

    protected abstract void Free();

    protected sealed override bool ReleaseHandle()
    {
        Free();
        Calls.Free(Callback);
        return true;
    }
}

internal sealed class ModelHandle : Handle
{
    protected override void Free() => Native.glyd_model_free(handle);
}

internal sealed class SequenceHandle : Handle
{
    protected override void Free() => Native.glyd_sequence_free(handle);
}

internal sealed class StreamHandle : Handle
{
    protected override void Free() => Native.glyd_stream_free(handle);
}

internal sealed class CancelHandle : Handle
{
    protected override void Free() => Native.glyd_cancel_free(handle);
}

/// <summary>Its setters pass over null.</summary>
internal sealed class OptionsHandle : Handle
{
    public void SetBool(string key, bool? on) => SetInt(key, on is null ? null : on.Value ? 1 : 0);

    public void SetInt(string key, long? value) =>
        Calls.Check(value is null ? 0 : Native.glyd_options_set_int(this, key, value.Value));

    public void SetFloat(string key, double? value) =>
        Calls.Check(value is null ? 0 : Native.glyd_options_set_float(this, key, value.Value));

    public void SetText(string key, string? value) =>
        Calls.Check(value is null ? 0 : Native.glyd_options_set_text(this, key, value));

    public void AddList(string key, IEnumerable<string>? entries)
    {
        foreach (byte[] entry in (entries ?? []).Select(Encoding.UTF8.GetBytes))
        {
            Calls.Check(Native.glyd_options_add_text(this, key, entry, (nuint)entry.Length));
        }
    }

    public void SetBiases(IEnumerable<KeyValuePair<int, double>>? biases)
    {
        foreach ((int token, double bias) in biases ?? [])
        {
            Calls.Check(Native.glyd_options_set_bias(this, token, bias));
        }
    }

    protected override void Free() => Native.glyd_options_free(handle);
}
