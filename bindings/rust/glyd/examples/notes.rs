//! Answers questions about a folder of notes, as docs/notes-example.md explains.

use std::{env, error::Error, fs, io, path::Path, process};

use glyd::{Json, LoadOptions, Message, Model, Options, ParseError, Record, Tool, ToolChoice};

struct Search {
    query: String,
}

impl Record for Search {
    fn schema() -> String {
        r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#.into()
    }

    fn from_json(json: &str) -> Result<Self, ParseError> {
        Ok(Self { query: json.parse::<Json>()?["query"].as_str().ok_or("no query")?.into() })
    }
}

struct Todo {
    task: String,
}

impl Record for Todo {
    fn schema() -> String {
        r#"{"type":"object","properties":{"task":{"type":"string"}},"required":["task"]}"#.into()
    }

    fn from_json(json: &str) -> Result<Self, ParseError> {
        Ok(Self { task: json.parse::<Json>()?["task"].as_str().ok_or("no task")?.into() })
    }
}

/// Cuts the notes between words, into passages of about 600 bytes that start with the file's name.
fn read_passages(folder: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let mut passages: Vec<String> = Vec::new();
    for file in fs::read_dir(folder).map_err(|error| format!("{folder}: {error}"))? {
        let name = file?.file_name().to_string_lossy().into_owned();
        let is_note = [".md", ".txt"].iter().any(|end| name.to_lowercase().ends_with(end));
        if !is_note || name.starts_with('.') {
            continue;
        }
        let bytes = fs::read(Path::new(folder).join(&name)).map_err(|e| format!("{name}: {e}"))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(format!("{name} is not UTF-8 text"))?;
        for (i, word) in text.trim_start_matches('\u{feff}').split_whitespace().enumerate() {
            match passages.last_mut() {
                Some(passage) if i > 0 && passage.len() < 600 => passage.extend([" ", word]),
                _ => passages.push(format!("{name}: {word}")),
            }
        }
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

    for line in io::stdin().lines() {
        match line?.trim() {
            "" => continue,
            "/todo" => {
                let todo: Todo = chat.extract("What must I do next? Answer in JSON.", &options)?;
                println!("To do: {}", todo.task);
            }
            question => {
                let asked =
                    chat.ask(question, &options.clone().tool_choice(ToolChoice::Required))?;
                for call in &asked.message.tool_calls {
                    let Search { query } = call.parse()?;
                    let found = find(&query)?;
                    print!("Searched for: {query}\n{found}");
                    chat.messages.push(Message::tool_result(call, found));
                }
                let answer = chat.reply(&options.clone().tool_choice(ToolChoice::None))?;
                let cached = asked.facts.int("reused_tokens").unwrap_or(0);
                let dropped = answer.facts.int("dropped_turns").unwrap_or(0);
                println!("{}\n[{cached} tokens cached, {dropped} turns dropped]", answer.text());
            }
        }
        // The KV cache is large, so it is saved only at the end.
        chat.save(&saved, &Options::new().save_cache(false))?;
    }
    Ok(chat.save(&saved, &Options::new())?)
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        process::exit(1);
    }
}
