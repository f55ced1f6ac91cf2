//! What the conformance cases leave out: the rest of the calls, callbacks and lifetimes.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{mpsc, Arc, Mutex};
use std::task::Poll;
use std::time::Duration;
use std::{fs, thread};

use glyd::*;

const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/chat_model");
const VOCABULARY: usize = 259;

fn tiny() -> Model {
    Model::load(TINY, &LoadOptions::new().device(Device::Cpu)).unwrap()
}

fn greedy(tokens: usize) -> Options {
    Options::new().temperature(0.0).ignore_end(true).max_tokens(tokens)
}

fn code<T: std::fmt::Debug>(result: Result<T>) -> ErrorCode {
    result.unwrap_err().code()
}

const _: () = {
    const fn shared<T: Clone + Send + Sync + 'static>() {}
    const fn sent<T: Send + 'static>() {}
    shared::<(Model, Options, LoadOptions, Cancel, Error)>();
    sent::<(Sequence, Stream)>();
};

#[test]
fn describes_the_machine() -> Result<()> {
    let manifest = include_str!("../../../../bindings/rust/Cargo.toml");
    assert!(manifest.contains(&format!("\nversion = \"{}\"", version())));
    assert_eq!(devices()?.last().unwrap().text("device"), Some("cpu"));
    assert!(system_facts()?.cpu_reason().is_some());
    Ok(())
}

#[test]
fn reads_the_names_of_devices() -> Result<()> {
    assert_eq!(tiny().facts()?.text("device").unwrap().parse(), Ok(Device::Cpu));
    assert_eq!("auto".parse(), Ok(Device::Auto));
    assert_eq!("cuda".parse(), Ok(Device::AnyCuda));
    assert_eq!("cuda:12".parse(), Ok(Device::Cuda(12)));
    for name in ["", "gpu", "cuda:", "cuda:-1", "cuda:+1", "cpu:0"] {
        assert_eq!(code(name.parse::<Device>()), ErrorCode::Argument);
    }
    Ok(())
}

#[test]
fn keeps_the_values_of_a_later_library() {
    assert_eq!(i32::from(ErrorCode::from(1000)), 1000);
    assert_ne!(PieceKind::from(1000), PieceKind::Answer);
}

#[test]
fn takes_every_load_option() -> Result<()> {
    let options = (LoadOptions::new().device(Device::Cpu).embedding(Embedding::Auto))
        .matmul(Matmul::Glyd)
        .graph(false)
        .max_capability(80)
        .threads(1)
        .context(128)
        .chunk(16)
        .memory_budget(1 << 33)
        .round_to_bf16(true)
        .draft("lookup")
        .overwrite(true);
    let layouts = [Layout::Bf16, Layout::TwelveBit, Layout::Smallest];
    for (layout, name) in layouts.into_iter().zip(["bf16", "12bit", "smallest"]) {
        let estimate = Model::estimate(TINY, &LoadOptions::new().layout(layout).fallback("down"))?;
        assert_eq!(estimate.text("layout"), Some(name));
    }
    let model = Model::load(TINY, &options)?;
    let facts = model.facts()?;
    assert_eq!((facts.int("context"), facts.int("layout")), (Some(128), None));
    assert_eq!(facts.cpu_reason(), Some(CpuReason::Requested));
    assert!(facts.float("load_seconds").unwrap() > 0.0);
    assert!(model.draw()?.contains("digraph"));

    let error = model.sequence()?.set(&[1; 129]).unwrap_err();
    assert_eq!((error.code(), error.facts().int("tokens")), (ErrorCode::Context, Some(129)));
    Ok(())
}

#[test]
fn takes_every_sampling_option() -> Result<()> {
    let options = (greedy(2).top_k(5).top_p(0.9).min_p(0.1).repetition_penalty(1.1))
        .presence_penalty(0.1)
        .frequency_penalty(0.1)
        .reuse(false)
        .raw_text(true)
        .save_cache(false)
        .tool_choice(ToolChoice::Auto)
        .alternatives(3)
        .bias(0, 1000.0);
    let mut sequence = tiny().sequence()?;
    let piece = sequence.complete("a", &options)?.next().unwrap()?;
    assert_eq!((piece.token, piece.text.as_str(), piece.alternatives.len()), (Some(0), "\0", 3));
    assert!(
        piece.log_probability < 0.0
            && piece.log_probability <= piece.alternatives[0].log_probability
    );
    let error = sequence.generate(&options.top_p(2.0)).unwrap_err();
    assert!(error.to_string().contains("top_p"), "{error}");
    Ok(())
}

#[test]
fn text_stays_text() -> Result<()> {
    let (model, plain) = (Model::load_tokenizer(TINY, &LoadOptions::new())?, Options::new());
    let text = "\"\\ \0\n\x1f é 🦙 <|end|>".repeat(100);
    let request = Conversation::new().system("s").user(&text).assistant("a").to_json();
    let expected = format!("system: s<|end|>user: {text}<|end|>assistant: a<|end|>assistant: ");
    assert_eq!(model.render_chat(&request, &plain)?, format!("<|begin|>{expected}"));
    let ends =
        |options| model.tokenize_chat(&request, options).unwrap().split(|t| *t == 257).count();
    let trusting = Options::new().trust_messages(true);
    assert_eq!((ends(&plain), ends(&trusting)), (4, 104));

    let mut conversation = Conversation::new();
    conversation.message_json(r#"{"role":"r","content":"c"}"#);
    conversation.variable_json("add_generation_prompt", "false");
    assert_eq!(model.render_chat(&conversation.to_json(), &plain)?, "<|begin|>r: c<|end|>");

    let tokens = model.tokenize(&text, &Options::new().add_special(false).parse_special(false))?;
    assert_eq!((tokens.len(), model.detokenize(&tokens, &plain)?), (text.len(), text));
    assert_eq!(model.detokenize(&[256], &Options::new().skip_special(false))?, "<|begin|>");
    assert_eq!(model.detokenize(&[], &plain)?, "");
    assert_eq!((model.token_bytes(200)?, model.token_bytes(258)?), (vec![200], vec![]));
    Ok(())
}

#[test]
fn refuses_a_nul_that_would_cut_a_name() {
    assert_eq!(code(Model::load(format!("{TINY}\0x"), &LoadOptions::new())), ErrorCode::Argument);
    let options = LoadOptions::new().draft("lookup\0x");
    assert_eq!(code(Model::load(TINY, &options)), ErrorCode::Argument);
}

#[test]
fn drives_the_loop() -> Result<()> {
    let (model, options) = (tiny(), greedy(1));
    let mut sequence = model.sequence()?;
    sequence.set(&[5, 6, 9])?;
    sequence.rewind(2)?;
    sequence.append(&[7])?;
    let logits = sequence.logits(&options)?;
    assert_eq!(logits, model.logits(&[5, 6, 7], 3, &options)?[2 * VOCABULARY..]);
    assert_eq!(model.score(&[5, 6, 7], &options)?.len(), 2);

    let mut fork = sequence.fork()?;
    let best = sequence.sample(&[], &options)?;
    assert!(logits.iter().all(|logit| *logit <= logits[best as usize]));
    fork.sample(&[0, 2, 0, 0, 0, 0, 0, 0, 0], &options)?;
    assert_eq!(fork.tokens()?, [5, 6, 7, 33]);
    Ok(())
}

#[test]
fn threads_fork_one_sequence() -> Result<()> {
    let mut prefix = tiny().sequence()?;
    prefix.set(&[5; 100])?;
    prefix.compute(&Options::new())?;
    let fork_often = || (0..200).all(|_| prefix.fork().unwrap().tokens().unwrap() == [5; 100]);
    thread::scope(|scope| {
        for forking in [(); 4].map(|()| scope.spawn(fork_often)) {
            assert!(forking.join().unwrap());
        }
    });
    Ok(())
}

#[test]
fn describes_the_cache_and_a_models_files() -> Result<()> {
    assert_eq!(cached_models()?, ["some/partial", "some/tiny"]);
    assert_eq!(model_files("some/tiny")?.int("has_weights"), Some(1));
    assert_eq!(model_files("some/partial")?.int("has_weights"), Some(0));
    assert_eq!(code(model_files("some/other")), ErrorCode::NotFound);
    Ok(())
}

// On Windows such a path starts with \\?\, after which a slash is not a separator.
#[test]
fn loads_from_a_canonical_path() -> Result<()> {
    let model = Model::load(fs::canonicalize(TINY).unwrap(), &LoadOptions::new())?;
    assert_eq!(model.facts()?.int("context"), tiny().facts()?.int("context"));
    Ok(())
}

#[test]
fn packs_verifies_and_unpacks() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (packed, restored) = (folder.join("packed"), folder.join("restored"));
    let options = LoadOptions::new().overwrite(true);
    assert!(pack(TINY, &packed, &options)?.float("bits_per_weight").unwrap() < 16.0);
    assert_eq!(verify(&packed, &options)?.int("ok"), Some(1));
    let _ = fs::remove_dir_all(&restored);
    unpack(&packed, &restored, &options)?;
    let weights = |folder: &Path| fs::read(folder.join("model.safetensors")).unwrap();
    assert!(weights(&restored) == weights(TINY.as_ref()));
    Ok(())
}

#[test]
fn progress_reaches_the_total_and_may_cancel() -> Result<()> {
    let (sender, reports) = mpsc::channel();
    let report = move |done, total| sender.send((done, total)).unwrap();
    Model::load(TINY, &LoadOptions::new().on_progress(report))?;
    assert!(matches!(reports.try_iter().last(), Some((done @ 1.., total)) if done == total));

    let cancel = Cancel::new()?;
    let options = LoadOptions::new().cancel(&cancel).on_progress(move |_, _| cancel.trigger());
    assert_eq!(code(Model::load(TINY, &options)), ErrorCode::Cancelled);
    Ok(())
}

#[test]
fn a_panic_in_progress_reaches_the_caller() {
    let options = LoadOptions::new().on_progress(|_, _| panic!("in progress"));
    let payload = panic::catch_unwind(AssertUnwindSafe(|| Model::load(TINY, &options)));
    assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"in progress"));
}

#[test]
fn panics_in_the_log_and_the_wake_up_go_no_further() -> Result<()> {
    struct PanicsAgain;
    impl Drop for PanicsAgain {
        fn drop(&mut self) {
            panic!("in the payload");
        }
    }
    let lines = Arc::new(Mutex::new(Vec::new()));
    let log = lines.clone();
    let options = LoadOptions::new().device(Device::Cpu).on_log(move |level, _| {
        log.lock().unwrap().push(level);
        panic::panic_any(PanicsAgain);
    });
    let mut sequence = Model::load(TINY, &options)?.sequence()?;
    let options = greedy(3).on_wake(|| panic::resume_unwind(Box::new("in the wake-up")));
    let stream = sequence.complete("a", &options)?;
    assert_eq!(stream.collect::<Result<Vec<_>>>()?.len(), 3);
    assert!(lines.lock().unwrap().contains(&LogLevel::Info));
    Ok(())
}

#[test]
fn an_event_loop_is_woken_and_the_callback_is_dropped() -> Result<()> {
    let (sender, news) = mpsc::channel();
    let options = greedy(20).on_wake(move || sender.send(()).unwrap());
    let mut stream = tiny().sequence()?.complete("a", &options)?;
    drop(options);
    let mut pieces = 0;
    loop {
        match stream.next_within(Duration::ZERO) {
            Poll::Pending => news.recv().unwrap(),
            Poll::Ready(Some(piece)) => pieces += piece.map(|_| 1)?,
            Poll::Ready(None) => break,
        }
    }
    assert_eq!((pieces, stream.finish()), (20, Some(Finish::MaxTokens)));
    drop(stream);
    news.try_iter().count();
    assert_eq!(news.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    Ok(())
}

#[test]
fn a_failed_stream_yields_its_error_once() -> Result<()> {
    let model = tiny();
    let mut sequence = model.sequence()?;
    // The wake-up holds the model's thread, so the reply cannot end before the unloading begins.
    let gate = Arc::new(Mutex::new(()));
    let (shut, wake_gate) = (gate.lock().unwrap(), gate.clone());
    let stream = sequence.complete("a", &greedy(100).on_wake(move || drop(wake_gate.lock())))?;
    thread::scope(|scope| {
        scope.spawn(|| model.unload());
        while model.sequence().is_ok() {
            thread::yield_now();
        }
        drop(shut);
    });
    let errors: Vec<_> = stream.filter_map(|piece| piece.err()).map(|error| error.code()).collect();
    assert_eq!(errors, [ErrorCode::Unloaded]);
    Ok(())
}

#[test]
fn embeds_texts() -> Result<()> {
    let model = Model::load(TINY, &LoadOptions::new().device(Device::Cpu).context(8))?;
    let mean = Options::new().pooling(Pooling::Mean);
    let embeddings = model.embed(&["a", "a\0b"], &mean)?;
    assert_eq!((embeddings[0].token_count, embeddings[1].token_count), (2, 4));
    assert_eq!(embeddings[1..], model.embed(&[String::from("a\0b")], &mean)?);
    assert_eq!(model.embed(&[""; 0], &mean)?, []);

    let texts = ["a", "far too long"];
    let error = model.embed(&texts, &mean).unwrap_err();
    assert_eq!((error.code(), error.facts().int("text")), (ErrorCode::Context, Some(1)));
    assert_eq!(model.embed(&texts, &mean.truncate(true))?[1].token_count, 8);
    Ok(())
}

#[test]
fn similarity_is_the_cosine() -> Result<()> {
    let mut embedding = tiny().embed(&["a"], &Options::new().pooling(Pooling::Last))?.remove(0);
    embedding.vector = vec![3.0, 4.0];
    let others = [[6.0, 8.0], [4.0, 3.0], [-1.0, 0.0], [0.0, 0.0]];
    assert_eq!(others.map(|other| embedding.similarity(&other)), [1.0, 0.96, -0.6, 0.0]);
    assert!(panic::catch_unwind(|| embedding.similarity(&[3.0, 4.0, 5.0])).is_err());
    Ok(())
}
