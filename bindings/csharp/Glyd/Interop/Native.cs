using System.Runtime.InteropServices;

[assembly: System.Runtime.CompilerServices.DisableRuntimeMarshalling]

namespace Glyd.Interop;

/// <summary>The functions of glyd.h. Those that return an error give it to <see cref="Calls.Check"/>.</summary>
internal static unsafe partial class Native
{
    public const long Forever = -1;

    private const string Library = "libglyd";

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_load(string name, OptionsHandle options, out ModelHandle model);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_load_tokenizer(string name, OptionsHandle options, out ModelHandle model);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_estimate(string name, OptionsHandle options, out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_model_facts(ModelHandle model, out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_model_draw(ModelHandle model, Span<byte> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial void glyd_model_unload(ModelHandle model);

    [LibraryImport(Library)]
    public static partial void glyd_model_free(nint model);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_pack(string name, string folder, OptionsHandle options, out nint facts);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_unpack(string name, string folder, OptionsHandle options, out nint facts);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_model_verify(string name, OptionsHandle options, out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_new(ModelHandle model, out SequenceHandle sequence);

    [LibraryImport(Library)]
    public static partial void glyd_sequence_free(nint sequence);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_chat(
        SequenceHandle sequence, string request, OptionsHandle options, out StreamHandle stream);

    [LibraryImport(Library)]
    public static partial nint glyd_complete(
        SequenceHandle sequence, ReadOnlySpan<byte> text, nuint length, OptionsHandle options, out StreamHandle stream);

    [LibraryImport(Library)]
    public static partial nint glyd_generate(SequenceHandle sequence, OptionsHandle options, out StreamHandle stream);

    [LibraryImport(Library)]
    public static partial nint glyd_stream_next(StreamHandle stream, long timeoutMs, out nint piece);

    [LibraryImport(Library)]
    public static partial int glyd_stream_finish(StreamHandle stream);

    [LibraryImport(Library)]
    public static partial nint glyd_stream_facts(StreamHandle stream, out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_stream_message(
        StreamHandle stream, Span<byte> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial void glyd_stream_free(nint stream);

    [LibraryImport(Library)]
    public static partial byte* glyd_piece_text(nint piece, out nuint length);

    [LibraryImport(Library)]
    public static partial int glyd_piece_token(nint piece);

    [LibraryImport(Library)]
    public static partial int glyd_piece_kind(nint piece);

    [LibraryImport(Library)]
    public static partial float glyd_piece_log_probability(nint piece);

    [LibraryImport(Library)]
    public static partial int glyd_piece_call(nint piece, out byte* id, out byte* name, out byte* arguments);

    [LibraryImport(Library)]
    public static partial nuint glyd_piece_alternatives(nint piece, out int* tokens, out float* logProbabilities);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_set(SequenceHandle sequence, ReadOnlySpan<int> tokens, nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_append(SequenceHandle sequence, ReadOnlySpan<int> tokens, nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_rewind(SequenceHandle sequence, nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_tokens(
        SequenceHandle sequence, Span<int> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_compute(SequenceHandle sequence, OptionsHandle options);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_fork(SequenceHandle sequence, out SequenceHandle fork);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_sequence_save(SequenceHandle sequence, string path, OptionsHandle options);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_sequence_restore(
        ModelHandle model, string path, OptionsHandle options, out SequenceHandle sequence);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_logits(
        SequenceHandle sequence, OptionsHandle options, Span<float> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_sequence_sample(
        SequenceHandle sequence, ReadOnlySpan<uint> mask, nuint maskWords, OptionsHandle options, out int token);

    [LibraryImport(Library)]
    public static partial nint glyd_logits(
        ModelHandle model, ReadOnlySpan<int> tokens, nuint tokenCount, nuint promptCount, OptionsHandle options,
        Span<float> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_score(
        ModelHandle model, ReadOnlySpan<int> tokens, nuint tokenCount, OptionsHandle options, Span<float> items,
        nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_tokenize(
        ModelHandle model, ReadOnlySpan<byte> text, nuint length, OptionsHandle options, Span<int> items,
        nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_detokenize(
        ModelHandle model, ReadOnlySpan<int> tokens, nuint tokenCount, OptionsHandle options, Span<byte> items,
        nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_token_bytes(
        ModelHandle model, int token, Span<byte> items, nuint capacity, out nuint count);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_chat_render(
        ModelHandle model, string request, OptionsHandle options, Span<byte> items, nuint capacity, out nuint count);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_chat_tokenize(
        ModelHandle model, string request, OptionsHandle options, Span<int> items, nuint capacity, out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_options_new(out OptionsHandle options);

    [LibraryImport(Library)]
    public static partial void glyd_options_free(nint options);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_options_set_int(OptionsHandle options, string key, long value);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_options_set_float(OptionsHandle options, string key, double value);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_options_set_text(OptionsHandle options, string key, string value);

    [LibraryImport(Library, StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial nint glyd_options_add_text(
        OptionsHandle options, string key, ReadOnlySpan<byte> text, nuint length);

    [LibraryImport(Library)]
    public static partial nint glyd_options_set_bias(OptionsHandle options, int token, double bias);

    [LibraryImport(Library)]
    public static partial nint glyd_options_set_cancel(OptionsHandle options, CancelHandle cancel);

    [LibraryImport(Library)]
    public static partial nint glyd_options_on_progress(
        OptionsHandle options, delegate* unmanaged[Cdecl]<nint, long, long, void> callback, nint context);

    [LibraryImport(Library)]
    public static partial nint glyd_options_on_log(
        OptionsHandle options, delegate* unmanaged[Cdecl]<nint, int, byte*, void> callback, nint context);

    [LibraryImport(Library)]
    public static partial nint glyd_options_on_wake(
        OptionsHandle options, delegate* unmanaged[Cdecl]<nint, void> callback, nint context);

    [LibraryImport(Library)]
    public static partial nint glyd_cancel_new(out CancelHandle cancel);

    [LibraryImport(Library)]
    public static partial void glyd_cancel_trigger(CancelHandle cancel);

    [LibraryImport(Library)]
    public static partial void glyd_cancel_free(nint cancel);

    [LibraryImport(Library)]
    public static partial byte* glyd_version();

    [LibraryImport(Library)]
    public static partial nint glyd_system_facts(out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_device_count(out nuint count);

    [LibraryImport(Library)]
    public static partial nint glyd_device_facts(nuint index, out nint facts);

    [LibraryImport(Library)]
    public static partial nint glyd_facts_int(nint facts, byte* key, out long value);

    [LibraryImport(Library)]
    public static partial nint glyd_facts_float(nint facts, byte* key, out double value);

    [LibraryImport(Library)]
    public static partial nint glyd_facts_text(nint facts, byte* key, out byte* value);

    [LibraryImport(Library)]
    public static partial byte* glyd_facts_key(nint facts, nuint index, out int type);

    [LibraryImport(Library)]
    public static partial void glyd_facts_free(nint facts);

    [LibraryImport(Library)]
    public static partial int glyd_error_code(nint error);

    [LibraryImport(Library)]
    public static partial byte* glyd_error_message(nint error);

    [LibraryImport(Library)]
    public static partial nint glyd_error_facts(nint error);

    [LibraryImport(Library)]
    public static partial void glyd_error_free(nint error);
}
