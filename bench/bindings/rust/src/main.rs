//! Times greedy replies after one that warms up, and prints JSON, as `../c/speed.c` does.
//! The model needs no tokenizer.

use std::time::Instant;
use std::{env, process};

use glyd::{LoadOptions, Model, Options, Result};

fn main() -> Result<()> {
    let text = |index| env::args().nth(index);
    let number = |index| text(index)?.parse::<usize>().ok();
    let (Some(name), Some(device), Some(tokens @ 1..), Some(replies @ 1..), None) =
        (text(1), text(2), number(3), number(4), text(5))
    else {
        eprintln!("usage: speed MODEL DEVICE TOKENS REPLIES");
        process::exit(2);
    };
    let loading = LoadOptions::new().device(device.parse()?).draft("none");
    let model = Model::load(name, &loading)?;
    let options = Options::new().max_tokens(tokens).ignore_end(true).temperature(0.0);

    let (mut samples, mut sum) = (Vec::new(), 0);
    for _ in 0..=replies {
        let mut sequence = model.sequence()?;
        sequence.set(&[1, 2, 3, 4])?;
        let (start, mut count) = (Instant::now(), 0.0);
        let mut reply = sequence.generate(&options)?;
        for piece in &mut reply {
            let Some(token) = piece?.token else { continue };
            sum += i64::from(token);
            count += 1.0;
        }
        samples.push(start.elapsed().as_secs_f64() * 1e3 / count);
    }
    let (samples, launches) = (&samples[1..], model.facts()?.int("graph_launches").unwrap_or(0));
    println!(r#"{{"samples": {samples:?}, "token_sum": {sum}, "graph_launches": {launches}}}"#);
    Ok(())
}
