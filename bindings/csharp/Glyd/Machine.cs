using Glyd.Interop;

namespace Glyd;

/// <summary>The library, and the devices that it sees.</summary>
public static class Machine
{
    /// <summary>The library's version, such as "0.2.0".</summary>
    public static unsafe string LibraryVersion => Calls.Text(Native.glyd_version());

    /// <summary>
    /// Describes the driver and cuBLASLt, and says what to do if there is no usable GPU. It can take a second.
    /// </summary>
    public static Facts GetFacts() => Facts.Take(Native.glyd_system_facts(out nint facts), facts);

    /// <summary>Describes the GPUs, followed by the CPU. Listing them takes no device memory.</summary>
    public static IReadOnlyList<Facts> GetDevices()
    {
        Calls.Check(Native.glyd_device_count(out nuint count));
        return Enumerable.Range(0, (int)count)
            .Select(index => Facts.Take(Native.glyd_device_facts((nuint)index, out nint facts), facts))
            .ToArray();
    }

    /// <summary>Lists the owner/name of each model in the Hugging Face cache, supported or not.</summary>
    public static IReadOnlyList<string> GetCachedModels() =>
        Calls.CollectText(0, (Span<byte> text, nuint room, out nuint count) =>
            Native.glyd_cached_models(text, room, out count)).Split('\n', StringSplitOptions.RemoveEmptyEntries);

    /// <summary>Describes a model's files: where they are, their size, and whether the weights are all there.</summary>
    public static Facts GetModelFiles(string name) =>
        Facts.Take(Native.glyd_model_files(name, out nint facts), facts);
}
