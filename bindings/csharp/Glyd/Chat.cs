using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Glyd;

/// <summary>A reply of a <see cref="Chat"/>, once it is over.</summary>
public sealed class Response
{
    internal Response(Reply reply, FinishReason finish) =>
        (Message, Finish, Facts) = (RequestReader.ReadMessage(reply.GetMessage()), finish, reply.GetFacts());

    /// <summary>The answer, the thinking and the tool calls.</summary>
    public Message Message { get; }

    /// <summary>Why it is over.</summary>
    public FinishReason Finish { get; }

    /// <summary>Token counts, times and the seed.</summary>
    public Facts Facts { get; }

    /// <summary>The answer.</summary>
    public string Text => Message.Content;
}

/// <summary>
/// A conversation: its messages, and a KV cache that spares each turn from reading them again. It serves one call at a
/// time.
/// </summary>
/// <remarks>
/// Read and edit the collections as you like. The next reply reuses the cache up to the first change. A call that fails
/// or is cancelled leaves <see cref="Messages"/> as they were before the call. <see cref="Last"/> then has what the model
/// had written.
/// </remarks>
public sealed class Chat : IDisposable
{
    private readonly Sequence _sequence;

    internal Chat(Sequence sequence) => _sequence = sequence;

    /// <summary>The history, oldest first.</summary>
    public List<Message> Messages { get; } = [];

    /// <summary>The tools that the model may call.</summary>
    public List<Tool> Tools { get; } = [];

    /// <summary>The chat template's other variables, such as "enable_thinking".</summary>
    public JsonObject Variables { get; private init; } = [];

    /// <summary>
    /// The latest reply, even if it failed or was cancelled. It is null if there has been none, or if the latest could
    /// not start.
    /// </summary>
    public Response? Last { get; private set; }

    /// <summary>Frees the KV cache. The collections can still be read.</summary>
    public void Dispose() => _sequence.Dispose();

    /// <summary>Gets the whole reply to the user's text, and adds both to the messages.</summary>
    public Task<Response> AskAsync(
        string text, CallOptions? options = null, CancellationToken cancellationToken = default) =>
        WholeAsync([Message.User(text)], options, cancellationToken);

    /// <summary>
    /// Gets the whole reply to the messages as they are, such as after a tool's result, and adds it to them.
    /// </summary>
    public Task<Response> ReplyAsync(CallOptions? options = null, CancellationToken cancellationToken = default) =>
        WholeAsync([], options, cancellationToken);

    /// <summary>
    /// As <see cref="ReplyAsync"/>, but piece by piece. The reply starts with the loop, and is added when the loop
    /// ends. Leaving the loop early stops the reply, and adds nothing.
    /// </summary>
    public async IAsyncEnumerable<Piece> StreamAsync(
        CallOptions? options = null, [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        // Not ConfigureAwait(false), here or below: the messages change in the caller's context, such as a UI thread.
        await foreach (Piece piece in ReadAsync([], options, cancellationToken))
        {
            yield return piece;
        }
        Messages.Add(Last!.Message);
    }

    /// <summary>
    /// As <see cref="AskAsync"/>, but the answer follows <see cref="CallOptions.Schema"/>, or else the schema of
    /// <see cref="Schema.For"/>, and is read as a <typeparamref name="T"/>. The model does not see the schema, so say
    /// in the text what you want. An answer that is cut short fails as <see cref="ErrorCode.Limit"/>.
    /// </summary>
    public async Task<T> ExtractAsync<T>(
        string text, CallOptions? options = null, JsonSerializerOptions? json = null,
        CancellationToken cancellationToken = default)
    {
        Last = null;
        options = (options ?? new()) with { Schema = options?.Schema ?? Schema.For<T>(json), ToolChoice = "none" };
        Message question = Message.User(text);
        Response response = await DrainAsync([question], options, cancellationToken);
        T record = response.Finish == FinishReason.End
            ? Schema.Read<T>(response.Text, json)
            : throw new GlydException(ErrorCode.Limit, $"the answer was cut short: {response.Finish}");
        Messages.AddRange([question, response.Message]);
        return record;
    }

    /// <summary>Creates a copy that goes its own way. The two share the KV cache of what they have in common.</summary>
    public Chat Fork()
    {
        var fork = new Chat(_sequence.Fork()) { Variables = Variables.DeepClone().AsObject() };
        fork.Messages.AddRange(Messages);
        fork.Tools.AddRange(Tools);
        return fork;
    }

    /// <summary>
    /// Writes the messages, tools, variables and KV cache to one file, for <see cref="Model.RestoreChat"/>. Only its
    /// owner can read the file. If the call fails, an earlier file stays as it was.
    /// </summary>
    public void Save(string path, CallOptions? options = null, CancellationToken cancellationToken = default) =>
        _sequence.SaveChat(ToRequest(), path, options, cancellationToken);

    /// <summary>The chat as JSON, for <see cref="Model.RenderChat"/> and <see cref="Model.TokenizeChat"/>.</summary>
    public string ToRequest() => RequestWriter.Write(Messages, Tools, Variables);

    private async Task<Response> WholeAsync(Message[] question, CallOptions? options, CancellationToken token)
    {
        Response response = await DrainAsync(question, options, token);
        Messages.AddRange([.. question, response.Message]);
        return response;
    }

    private async Task<Response> DrainAsync(Message[] question, CallOptions? options, CancellationToken token)
    {
        await foreach (Piece _ in ReadAsync(question, options, token).ConfigureAwait(false))
        {
        }
        return Last!;
    }

    // It sets Last however the reply ends, and leaves the messages alone.
    private async IAsyncEnumerable<Piece> ReadAsync(
        Message[] question, CallOptions? options, [EnumeratorCancellation] CancellationToken token)
    {
        Last = null;
        string request = RequestWriter.Write(Messages.Concat(question), Tools, Variables);
        using Reply reply = _sequence.Chat(request, options, token);
        bool readToItsEnd = false;
        try
        {
            await foreach (Piece piece in reply.ConfigureAwait(false))
            {
                yield return piece;
            }
            readToItsEnd = true;
        }
        finally
        {
            Last = new(reply, readToItsEnd || reply.Finish == FinishReason.Error ? reply.Finish : FinishReason.Cancelled);
        }
    }
}
