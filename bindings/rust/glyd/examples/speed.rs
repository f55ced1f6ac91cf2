//! Prints the tokens a second of greedy decoding, the median of five replies. The model needs no
//! tokenizer.

use std::time::Instant;
use std::{env, process};

use glyd::{LoadOptions, Model, Options, Result};

const RUNS: usize = 5;

fn main() -> Result<()> {
    let count = env::args().nth(2).and_then(|count| count.parse().ok());
    let (Some(name), Some(count @ 1..)) = (env::args().nth(1), count) else {
        eprintln!("usage: speed MODEL TOKENS");
        process::exit(2);
    };
    let model = Model::load(name, &LoadOptions::new())?;
    let options = Options::new().max_tokens(count).ignore_end(true).temperature(0.0);

    let (mut rates, mut sum) = (Vec::new(), 0);
    for _ in 0..=RUNS {
        let mut sequence = model.sequence()?;
        sequence.set(&[1, 2, 3, 4])?;
        let (start, mut pieces) = (Instant::now(), 0.0);
        for piece in sequence.generate(&options)? {
            sum += i64::from(piece?.token.unwrap_or(0));
            pieces += 1.0;
        }
        rates.push(pieces / start.elapsed().as_secs_f64());
    }
    // The first warms up.
    rates[1..].sort_by(f64::total_cmp);
    let (rate, launches) = (rates[1 + RUNS / 2], model.facts()?.int("graph_launches").unwrap_or(0));
    println!("{rate:.1} tokens a second; graph launches {launches}; sum of tokens {sum}");
    Ok(())
}
