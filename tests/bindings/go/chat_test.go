package glyd_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "glyd"
)

// Bytes from 128 on would become U+FFFD, and so other tokens in the next prompt.
func letters(tokens int) []Option {
	options := greedy(tokens)
	for letter := 'a'; letter <= 'z'; letter++ {
		options = append(options, WithBias(letter, 50))
	}
	return options
}

func reused(response *Response) int64 { return response.Facts.Int("reused_tokens") }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

type place struct {
	City string `json:"city" enum:"Zürich"`
}

type unreadable struct{}

var errUnreadable = errors.New("out of range")

func (unreadable) JSONSchema() string          { return `{"const": 1}` }
func (*unreadable) UnmarshalJSON([]byte) error { return errUnreadable }

func TestTurnsReuseTheCacheUpToAnEdit(t *testing.T) {
	chat := must(load().NewChat())
	shared := make([]Message, 0, 4)
	chat.Messages = shared
	first := must(chat.Ask(background, "one", letters(5)...))
	equal(t, first.Finish, FinishMaxTokens)
	equal(t, chat.Messages, []Message{User("one"), first.Message})
	equal(t, shared[:1], []Message{{}})

	fork := must(chat.Fork())
	second := must(chat.Ask(background, "two", letters(5)...))
	equal(t, reused(second), first.Facts.Int("prompt_tokens")+4)
	fork.Messages = append(fork.Messages, User("two"))
	text := ""
	for piece, err := range fork.Stream(background, letters(5)...) {
		text += must(piece, err).Text
	}
	equal(t, text, second.Text())
	equal(t, fork.Messages, chat.Messages)

	chat.Messages = chat.Messages[:1]
	chat.Messages[0].Content = "only"
	equal(t, reused(must(chat.Reply(background, letters(5)...))), int64(len("<user: on")))
	equal(t, len(chat.Messages), 2)

	chat.Close()
	is(t, errorOf(chat.Reply(background)), ErrClosed)
	is(t, errorOf(new(Chat).Reply(background)), ErrClosed)
}

func TestAReplyThatDoesNotEndAddsNothing(t *testing.T) {
	model := load()
	chat := must(model.NewChat(User("one")))
	state := func(finish Finish, part string) {
		t.Helper()
		equal(t, chat.Messages, []Message{User("one")})
		equal(t, chat.Last().Finish, finish)
		equal(t, strings.Contains(chat.Last().Text(), part), true)
	}
	letter := must(must(chat.Fork()).Reply(background, letters(1)...)).Text()

	for range chat.Stream(background, letters(1)...) {
		break
	}
	state(FinishCancelled, letter)
	is(t, errorOf(chat.Ask(background, strings.Repeat("long", 2000))), ErrContext)
	equal(t, chat.Last(), nil)

	ctx, cancel := context.WithCancel(background)
	defer cancel()
	var last error
	for _, last = range chat.Stream(ctx, letters(50)...) {
		cancel()
	}
	is(t, last, ErrCancelled, context.Canceled)
	state(FinishCancelled, letter)
	is(t, errorOf(Extract[place](background, chat, "two", letters(2)...)), ErrLimit)
	state(FinishMaxTokens, "")
	is(t, errorOf(Extract[unreadable](background, chat, "two")), ErrArgument, errUnreadable)
	state(FinishEnd, "")
	is(t, errorOf(chat.Ask(background, "two", WithSchema(`{"const": "ab"}`), WithBias('b', math.Inf(-1)))), ErrArgument)
	state(FinishError, `"a`)

	model.Unload()
	path := filepath.Join(tempDir(t), "chat")
	equal(t, chat.Save(background, path, WithSaveCache(false)), nil)
	equal(t, must(load().RestoreChat(background, path)).Messages, chat.Messages)
}

func TestCallsAToolAndThenExtracts(t *testing.T) {
	folder := tempDir(t)
	equal(t, os.CopyFS(folder, os.DirFS(tiny)), nil)
	template := must(os.ReadFile("../tools_template.jinja"))
	equal(t, os.WriteFile(filepath.Join(folder, "chat_template.jinja"), template, 0o600), nil)
	model := must(Load(background, folder, WithDevice("cpu")))
	chat := must(model.NewChat())
	chat.Tools = []Tool{must(NewTool[place]("weather", "The forecast."))}
	forced := []Option{WithSeed(1), WithMaxThinkingTokens(0), WithToolChoice("required")}

	whole := int(must(must(chat.Fork()).Ask(background, "Rain?", forced...)).Facts.Int("reply_tokens"))
	cut := must(must(chat.Fork()).Ask(background, "Rain?", append(forced, WithMaxTokens(whole-20))...)).Message
	equal(t, cut.ToolCalls, nil)
	equal(t, cut.InvalidToolCalls[0].Reason, "it was cut short")

	call := must(chat.Ask(background, "Rain?", forced...)).Message.ToolCalls[0]
	var arguments place
	equal(t, call.Decode(&arguments), nil)
	equal(t, []string{call.Name, arguments.City}, []string{"weather", "Zürich"})
	chat.Messages = append(chat.Messages, ToolResult(call, "sleet"))
	prompt := must(model.RenderChat(must(chat.Request())))
	contains(t, prompt, `{"city": "Zürich"}}</tool_call>`, "tool: sleet")
	equal(t, must(model.RenderChat(Request(chat.Messages[1]))), must(model.RenderChat(Request(reread(chat.Messages[1])))))

	equal(t, must(Extract[place](background, chat, "Where?", forced...)), place{"Zürich"})
	equal(t, len(chat.Messages), 5)
	is(t, errorOf(NewTool[[]place]("weather", "")), ErrArgument)
}

func reread(message Message) (again Message) {
	must(0, json.Unmarshal(must(json.Marshal(message)), &again))
	return again
}

func TestNothingCanReplaceTheChatsOwnKeys(t *testing.T) {
	for _, chat := range []Chat{
		{Variables: map[string]any{"messages": "x"}},
		{Variables: map[string]any{"x": func() {}}},
		{Messages: []Message{{Extra: map[string]any{"role": "system"}}}},
		{Messages: []Message{{Extra: map[string]any{"reasoning_content": []int{1}}}}},
		{Tools: []Tool{{Parameters: json.RawMessage(`{}}}],"messages":[{"x":{"y":{}`)}}},
	} {
		is(t, errorOf(chat.Request()), ErrArgument)
	}
}

func TestResumesFromAPrivateFile(t *testing.T) {
	model, path := load(), filepath.Join(tempDir(t), "会話")
	chat := must(model.NewChat())
	must(chat.Ask(background, "one", letters(5)...))
	equal(t, chat.Save(background, path), nil)
	if runtime.GOOS != "windows" {
		equal(t, must(os.Stat(path)).Mode()&0o077, 0)
	}

	restored := must(model.RestoreChat(background, path))
	equal(t, reused(must(restored.Ask(background, "two", letters(5)...))), reused(must(chat.Ask(background, "two", letters(5)...))))
	equal(t, restored.Messages, chat.Messages)
	other := must(Load(background, "../../data/models/llama", WithDevice("cpu")))
	equal(t, must(other.RestoreChat(background, path)).Messages, chat.Messages[:2])
}

func TestOpensTheFilesOfEveryLanguage(t *testing.T) {
	model := load()
	path := func(name string) string { return "../../data/chats/" + name + ".glydchat" }
	for _, language := range []string{"c", "rust", "go", "csharp"} {
		chat := must(model.RestoreChat(background, path(language)))
		calling := chat.Messages[2]
		equal(t, chat.Messages[0], System("\"é\" 😀 <b>\\\n\x00"))
		equal(t, chat.Messages[1].Extra, map[string]any{"at": json.RawMessage("12345678901234567890")})
		equal(t, calling.Thinking, "Look it up.")
		equal(t, string(calling.ToolCalls[0].Arguments), `{"z":"<ü>","a":1.50}`)
		equal(t, calling.InvalidToolCalls[0].Text, `{"na`)
		equal(t, chat.Messages[3], ToolResult(calling.ToolCalls[0], "sleet"))
		equal(t, chat.Tools[1], Tool{Name: "clock", Description: "The time."})
		equal(t, chat.Variables["enable_thinking"], false)
		// So the other languages' tests read what this one writes today.
		contains(t, string(must(os.ReadFile(path("go")))), must(chat.Request()), `"reasoning_content":""`)

		chat.Messages[4].Thinking = "Edited."
		equal(t, strings.Count(must(chat.Request()), "reasoning_content"), 2)
	}
	for name, key := range map[string]string{"parts": `"content"`, "strict": `"strict"`} {
		_, err := model.RestoreChat(background, path(name))
		is(t, err, ErrUnsupported)
		contains(t, err.Error(), key)
	}
}
