// Notes answers questions about a folder of notes, as docs/notes-example.md explains.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"glyd"
)

type search struct {
	Query string `json:"query"`
}

type todo struct {
	Task string `json:"task"`
}

// readPassages cuts the notes into passages of about 600 characters, between words where it can.
func readPassages(folder string) (passages []string) {
	note, passage := regexp.MustCompile(`(?i)^[^.].*\.(md|txt)$`), regexp.MustCompile(`\S.{0,599}\S{0,40}`)
	for _, file := range must(os.ReadDir(folder)) {
		if path := filepath.Join(folder, file.Name()); note.MatchString(file.Name()) && !must(os.Stat(path)).IsDir() {
			text := strings.TrimPrefix(string(must(os.ReadFile(path))), "\ufeff")
			if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
				log.Fatalf("%s is not UTF-8 text", file.Name())
			}
			for _, words := range passage.FindAllString(strings.Join(strings.Fields(text), " "), -1) {
				passages = append(passages, file.Name()+": "+words)
			}
		}
	}
	if len(passages) == 0 {
		log.Fatalf("%s has no notes in .md or .txt files", folder)
	}
	return passages
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("give a chat model, an embedding model and a folder of notes")
	}
	ctx, passages := context.Background(), readPassages(os.Args[3])
	embedder := must(glyd.Load(ctx, os.Args[2]))
	index := must(embedder.Embed(ctx, passages))
	find := func(text string) string {
		query := must(embedder.Embed(ctx, []string{text}, glyd.WithPromptName("query")))[0]
		scores := map[string]float64{}
		for i, passage := range passages {
			scores[passage] = index[i].Similarity(query.Vector)
		}
		bestFirst := func(a, b string) int { return cmp.Compare(scores[b], scores[a]) }
		return strings.Join(slices.SortedFunc(slices.Values(passages), bestFirst)[:min(2, len(passages))], "\n")
	}

	model := must(glyd.Load(ctx, os.Args[1]))
	options := []glyd.Option{glyd.WithMaxTokens(512), glyd.WithDropTurns(true)}
	saved := filepath.Join(os.Args[3], "notes.glydchat")
	chat, err := model.RestoreChat(ctx, saved)
	if errors.Is(err, glyd.ErrNotFound) {
		chat, err = must(model.NewChat(glyd.System("Answer briefly, from the user's notes."))), nil
		chat.Tools = []glyd.Tool{must(glyd.NewTool[search]("search_notes", "Finds passages in the notes."))}
		chat.Variables["enable_thinking"] = false
	}
	check(err)
	fmt.Printf("%d passages, %d messages. Ask, or type /todo.\n", len(passages), len(chat.Messages))

	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		if line, earlier := strings.TrimSpace(lines.Text()), chat.Messages; line == "/todo" {
			request := find("things to do") + "\n\nWhat must I do next? Answer in JSON."
			fmt.Println("To do:", must(glyd.Extract[todo](ctx, chat, request, options...)).Task)
		} else if line == "" {
			continue
		} else if asked, err := chat.Ask(ctx, line, append(options, glyd.WithToolChoice("required"))...); err != nil {
			log.Print(err)
		} else {
			for _, call := range asked.Message.ToolCalls {
				var arguments search
				check(call.Decode(&arguments))
				found := find(arguments.Query)
				fmt.Printf("Searched for: %s\n%s\n", arguments.Query, found)
				chat.Messages = append(chat.Messages, glyd.ToolResult(call, found))
			}
			if answer, err := chat.Reply(ctx, append(options, glyd.WithToolChoice("none"))...); err != nil {
				log.Print(err)
				chat.Messages = earlier
			} else {
				cached, dropped := asked.Facts.Int("reused_tokens"), answer.Facts.Int("dropped_turns")
				fmt.Printf("%s\n[%d tokens cached, %d turns dropped]\n", answer.Text(), cached, dropped)
			}
		}
		check(chat.Save(ctx, saved, glyd.WithSaveCache(false))) // The KV cache is large, so it waits until the end.
	}
	check(errors.Join(lines.Err(), chat.Save(ctx, saved)))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
