//! Answers questions about a folder of notes, as docs/notes-example.md explains.

use std::{env, error::Error, fs, io, path::Path, process::ExitCode};

use glyd::{Json, LoadOptions, Message, Model, Options, ParseError, Record, Tool, ToolChoice};

struct Search(String);

impl Record for Search {
    fn schema() -> String {
        r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#.into()
    }

    fn from_json(json: &str) -> Result<Self, ParseError> {
        Ok(Self(json.parse::<Json>()?["query"].as_str().ok_or("no query")?.into()))
    }
}

struct Todo(String);

impl Record for Todo {
    fn schema() -> String {
        r#"{"type":"object","properties":{"task":{"type":"string"}},"required":["task"]}"#.into()
    }

    fn from_json(json: &str) -> Result<Self, ParseError> {
        Ok(Self(json.parse::<Json>()?["task"].as_str().ok_or("no task")?.into()))
    }
}

/// Cuts the notes into passages of about 600 characters, between words where it can.
fn read_passages(folder: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let mut passages = Vec::new();
    for file in fs::read_dir(folder).map_err(|error| format!("{folder}: {error}"))? {
        let name = file?.file_name().to_string_lossy().into_owned();
        let is_note = [".md", ".txt"].iter().any(|end| name.to_lowercase().ends_with(end));
        if !is_note || name.starts_with('.') || Path::new(folder).join(&name).is_dir() {
            continue;
        }
        let bytes = fs::read(Path::new(folder).join(&name)).map_err(|e| format!("{name}: {e}"))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(format!("{name} is not UTF-8 text"))?;
        let words = Vec::from_iter(text.trim_start_matches('\u{feff}').split_whitespace());
        let mut rest = &Vec::from_iter(words.join(" ").chars())[..];
        while !rest.is_empty() {
            let end = (600..640).find(|&i| rest.get(i) == Some(&' ')).unwrap_or(640);
            let passage = String::from_iter(rest.iter().take(end));
            passages.push(format!("{name}: {}", passage.trim()));
            rest = rest.get(end..).unwrap_or_default();
        }
    }
    if passages.is_empty() {
        return Err(format!("{folder} has no notes in .md or .txt files").into());
    }
    Ok(passages)
}

fn run() -> Result<(), Box<dyn Error>> {
    let [_, chat_model, embedding_model, folder] = &Vec::from_iter(env::args())[..] else {
        return Err("give a chat model, an embedding model and a folder of notes".into());
    };
    let passages = read_passages(folder)?;
    let embedder = Model::load(embedding_model, &LoadOptions::new())?;
    let index = embedder.embed(&passages, &Options::new())?;
    let find = |query: &str| -> glyd::Result<String> {
        let query = &embedder.embed(&[query], &Options::new().prompt_name("query"))?[0];
        let scores = index.iter().map(|passage| passage.similarity(&query.vector));
        let mut ranked = Vec::from_iter(scores.zip(&passages));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.iter().take(2).fold(String::new(), |found, (_, text)| found + text + "\n"))
    };

    let model = Model::load(chat_model, &LoadOptions::new())?;
    let options = Options::new().max_tokens(512).drop_turns(true);
    let saved = Path::new(folder).join("notes.glydchat");
    let mut chat = model.chat()?;
    if saved.exists() {
        chat = model.restore_chat(&saved, &options)?;
    } else {
        chat.messages.push(Message::system("Answer briefly, from the user's notes."));
        chat.tools.push(Tool::new::<Search>("search_notes", "Finds passages in the notes.")?);
        chat.variables.insert("enable_thinking".into(), false.into());
    }
    println!("{} passages, {} messages. Ask, or type /todo.", passages.len(), chat.messages.len());

    let take_turn = |chat: &mut glyd::Chat, line: &str| -> glyd::Result<String> {
        if line == "/todo" {
            let request = find("things to do")? + "\nWhat must I do next? Answer in JSON.";
            return Ok(format!("To do: {}", chat.extract::<Todo>(&request, &options)?.0));
        }
        let asked = chat.ask(line, &options.clone().tool_choice(ToolChoice::Required))?;
        for call in &asked.message.tool_calls {
            let Search(query) = call.parse()?;
            let found = find(&query)?;
            print!("Searched for: {query}\n{found}");
            chat.messages.push(Message::tool_result(call, found));
        }
        let answer = chat.reply(&options.clone().tool_choice(ToolChoice::None))?;
        let cached = asked.facts.int("reused_tokens").unwrap_or(0);
        let dropped = answer.facts.int("dropped_turns").unwrap_or(0);
        Ok(format!("{}\n[{cached} tokens cached, {dropped} turns dropped]", answer.text()))
    };
    for line in io::stdin().lines().filter(|line| !matches!(line, Ok(l) if l.trim().is_empty())) {
        let earlier = chat.messages.len();
        match take_turn(&mut chat, line?.trim()).inspect_err(|error| eprintln!("{error}")) {
            Ok(answer) => println!("{answer}"),
            Err(_) => chat.messages.truncate(earlier),
        }
        // The KV cache is large, so it is saved only at the end.
        chat.save(&saved, &Options::new().save_cache(false))?;
    }
    Ok(chat.save(&saved, &Options::new())?)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS)
}
