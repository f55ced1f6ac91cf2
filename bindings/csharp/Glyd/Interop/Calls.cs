using System.Runtime.InteropServices;
using System.Text;

namespace Glyd.Interop;

/// <summary>A call that ends in (out, capacity, count).</summary>
internal delegate nint BufferCall<T>(Span<T> items, nuint capacity, out nuint count);

/// <summary>The header's conventions for errors, text and buffers.</summary>
internal static unsafe class Calls
{
    /// <summary>Frees and throws what a function has returned, unless that is success.</summary>
    public static void Check(nint error, CancellationToken token = default)
    {
        if (error == 0)
        {
            return;
        }
        try
        {
            var code = (ErrorCode)Native.glyd_error_code(error);
            string message = Text(Native.glyd_error_message(error));
            throw code == ErrorCode.Cancelled
                ? new OperationCanceledException(message, token)
                : new GlydException(code, message, Facts.Copy(Native.glyd_error_facts(error)));
        }
        finally
        {
            Native.glyd_error_free(error);
        }
    }

    public static string Text(byte* text) => Marshal.PtrToStringUTF8((nint)text)!;

    public static nuint Size(int count, string what) =>
        count >= 0 ? (nuint)count : throw new GlydException(ErrorCode.Argument, $"{what} is negative");

    /// <summary>The library would take a default span as asking for the size alone, and succeed.</summary>
    public static Span<T> NotNull<T>(Span<T> destination) => destination.IsEmpty ? Array.Empty<T>() : destination;

    /// <summary>Collects a result of unknown size. A guess that is large enough saves a second call.</summary>
    public static T[] Collect<T>(int guess, BufferCall<T> call, CancellationToken token = default)
    {
        for (nuint count = (nuint)guess; ;)
        {
            // Only a default span is null to the library, which then gives the size alone.
            T[]? items = count == 0 ? null : new T[count];
            nuint capacity = count;
            nint error = call(items, capacity, out count);
            if ((ErrorCode)Native.glyd_error_code(error) == ErrorCode.Buffer)
            {
                Native.glyd_error_free(error);
                continue;
            }
            Check(error, token);
            if (count <= capacity)
            {
                Array.Resize(ref items, (int)count);
                return items;
            }
        }
    }

    public static string CollectText(int guess, BufferCall<byte> call) => Encoding.UTF8.GetString(Collect(guess, call));

    public static void Free(GCHandle callback)
    {
        if (callback.IsAllocated)
        {
            callback.Free();
        }
    }
}
