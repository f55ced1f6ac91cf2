//! Runs the commands of tests/bindings/cases.txt, from standard input.

use std::{io, mem, thread};

use glyd::{Cancel, LoadOptions, Model, Options, Piece, PieceKind, Pooling, Result};
use glyd::{Sequence, Stream, Token, ToolChoice};

#[derive(Default)]
struct Runner {
    sequence: Option<Sequence>,
    options: Options,
    cancel: Option<Cancel>,
    streams: Vec<Stream>,
}

fn print_tokens(label: &str, tokens: impl IntoIterator<Item = Token>) {
    println!("{}", tokens.into_iter().fold(label.into(), |line: String, t| format!("{line} {t}")));
}

fn describe(stream: &Stream, pieces: &[Piece]) -> Result<()> {
    print_tokens("tokens", pieces.iter().filter_map(|piece| piece.token));
    let kinds = [PieceKind::Answer, PieceKind::Thinking, PieceKind::ToolCall];
    for (label, kind) in ["answer", "thinking", "tool_call"].into_iter().zip(kinds) {
        let text: String = (pieces.iter().filter(|piece| piece.kind == kind))
            .flat_map(|piece| piece.text.chars())
            .map(|c| if c < ' ' { format!("^{}", c as u32) } else { c.into() })
            .collect();
        println!("{label}{}{text}", if text.is_empty() { "" } else { " " });
    }
    let (mut calls, mut number) = (String::new(), 0);
    for call in pieces.iter().filter_map(|piece| piece.call.as_ref()) {
        if mem::replace(&mut number, call.number) != call.number {
            calls += &format!(" {number} {} {} ", call.id, call.name);
        }
        calls += &call.arguments;
    }
    println!("calls{calls}");
    println!("finish {}", i32::from(stream.finish().unwrap()));
    println!("reused {}", stream.facts()?.int("reused_tokens").unwrap());
    println!("message {}", stream.message()?);
    Ok(())
}

fn set(options: Options, setting: &str) -> Options {
    match setting.split_once(' ').unwrap() {
        ("max_tokens", value) => options.max_tokens(value.parse().unwrap()),
        ("max_thinking_tokens", value) => options.max_thinking_tokens(value.parse().unwrap()),
        ("temperature", value) => options.temperature(value.parse().unwrap()),
        ("seed", value) => options.seed(value.parse().unwrap()),
        ("ignore_end", value) => options.ignore_end(value == "1"),
        ("forbid", value) => options.bias(value.parse().unwrap(), f64::NEG_INFINITY),
        ("stop", value) => options.stop(value),
        ("schema", value) => options.schema(value),
        ("tool_choice", "none") => options.tool_choice(ToolChoice::None),
        ("tool_choice", value) => options.tool_choice(ToolChoice::Named(value)),
        ("pooling", "mean") => options.pooling(Pooling::Mean),
        ("pooling", "last") => options.pooling(Pooling::Last),
        ("prompt_name", value) => options.prompt_name(value),
        ("dimensions", value) => options.dimensions(value.parse().unwrap()),
        ("normalize", value) => options.normalize(value == "1"),
        _ => panic!("unknown option: {setting}"),
    }
}

impl Runner {
    fn run(&mut self, command: &str, rest: &str) -> Result<()> {
        let options = &self.options;
        match (command, &mut self.sequence) {
            ("case", _) => {
                println!("case {rest}");
                self.streams.clear();
                self.options = Options::new().cancel(self.cancel.insert(Cancel::new()?));
            }
            ("load", slot) => *slot = Some(Model::load(rest, &LoadOptions::new())?.sequence()?),
            ("set", _) => self.options = set(options.clone(), rest),
            ("take", _) => {
                let pieces = self.streams.last_mut().unwrap().take(rest.parse().unwrap());
                let pieces: Vec<_> = pieces.collect::<Result<_>>()?;
                print_tokens("tokens", pieces.iter().filter_map(|piece| piece.token));
            }
            ("read", _) => {
                let read = |mut stream: Stream| {
                    thread::spawn(move || (stream.by_ref().collect::<Result<Vec<_>>>(), stream))
                };
                for reader in Vec::from_iter(mem::take(&mut self.streams).into_iter().map(read)) {
                    let (pieces, stream) = reader.join().unwrap();
                    describe(&stream, &pieces?)?;
                }
            }
            ("drop", _) => self.streams.clear(),
            ("cancel", _) => self.cancel.as_ref().unwrap().trigger(),
            ("sequence", Some(sequence)) => *sequence = sequence.model().sequence()?,
            ("chat", Some(sequence)) => self.streams.push(sequence.chat(rest, options)?),
            ("complete", Some(sequence)) => self.streams.push(sequence.complete(rest, options)?),
            ("generate", Some(sequence)) => self.streams.push(sequence.generate(options)?),
            ("compute", Some(sequence)) => sequence.compute(options)?,
            ("save", Some(sequence)) => sequence.save(rest, options)?,
            ("restore", Some(sequence)) => *sequence = sequence.model().restore(rest, options)?,
            ("embed", Some(sequence)) => {
                for each in sequence.model().embed(&Vec::from_iter(rest.split('|')), options)? {
                    print!("vector {}:", each.token_count);
                    each.vector.iter().for_each(|value| print!(" {:08x}", value.to_bits()));
                    println!();
                }
            }
            ("held", Some(sequence)) => print_tokens("held", sequence.tokens()?),
            _ => panic!("unknown command: {command}"),
        }
        Ok(())
    }
}

fn main() {
    let mut runner = Runner::default();
    for line in io::stdin().lines().map(io::Result::unwrap) {
        if line.is_empty() || line.starts_with(['#', '>']) {
            continue;
        }
        let (command, rest) = line.split_once(' ').unwrap_or((&line, ""));
        if let Err(error) = runner.run(command, rest) {
            println!("error {} {error}", i32::from(error.code()));
        }
    }
}
