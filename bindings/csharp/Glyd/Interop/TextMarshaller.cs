using System.Runtime.InteropServices.Marshalling;

namespace Glyd.Interop;

/// <summary>UTF-8 that ends at a NUL, and so may hold none: the library would stop reading there.</summary>
[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedIn, typeof(TextMarshaller))]
internal static unsafe class TextMarshaller
{
    public static byte* ConvertToUnmanaged(string? text) =>
        text?.Contains('\0') is true
            ? throw new GlydException(ErrorCode.Argument, "a name, a path or a JSON text holds a NUL")
            : Utf8StringMarshaller.ConvertToUnmanaged(text);

    public static void Free(byte* text) => Utf8StringMarshaller.Free(text);
}
