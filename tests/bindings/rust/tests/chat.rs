//! Chats, typed replies and awaiting.

use std::fs;
use std::future::{poll_fn, Future};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::pin::{pin, Pin};
use std::sync::{mpsc, Arc, Barrier, Mutex, Once};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use glyd::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data");

fn load(folder: impl AsRef<Path>) -> Model {
    Model::load(Path::new(DATA).join(folder), &LoadOptions::new().device(Device::Cpu)).unwrap()
}

/// Bytes from 128 on would become U+FFFD, and so other tokens in the next prompt.
fn letters(tokens: usize) -> Options {
    let options = Options::new().temperature(0.0).ignore_end(true).max_tokens(tokens);
    (97..123).fold(options, |options, letter| options.bias(letter, 50.0))
}

fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn code<T: std::fmt::Debug>(result: Result<T>) -> ErrorCode {
    result.unwrap_err().code()
}

fn reused(response: &Response) -> i64 {
    response.facts.int("reused_tokens").unwrap()
}

#[derive(Debug, PartialEq)]
struct Place(String);

impl Record for Place {
    fn schema() -> String {
        r#"{"type": "object", "properties": {"city": {"enum": ["Zürich"]}}, "required": ["city"]}"#
            .into()
    }

    fn from_json(json: &str) -> std::result::Result<Self, ParseError> {
        Ok(Self(json.parse::<Json>()?["city"].as_str().ok_or("no city")?.into()))
    }
}

#[derive(Debug)]
struct Unreadable;

impl Record for Unreadable {
    fn schema() -> String {
        r#"{"const": 1}"#.into()
    }

    fn from_json(_: &str) -> std::result::Result<Self, ParseError> {
        Err("out of range".into())
    }
}

#[test]
fn turns_reuse_the_cache_up_to_an_edit() -> Result<()> {
    let mut chat = load("chat_model").chat()?;
    let first = chat.ask("one", &letters(5))?;
    assert_eq!((first.text().len(), first.finish), (5, Finish::MaxTokens));
    assert_eq!(chat.messages, [Message::user("one"), first.message.clone()]);

    let mut fork = chat.fork()?;
    let second = chat.ask("two", &letters(5))?;
    assert_eq!(reused(&second), first.facts.int("prompt_tokens").unwrap() + 4);
    assert_eq!(fork.messages.len(), 2);
    fork.messages.push(Message::user("two"));
    let text: Result<String> = fork.stream(&letters(5))?.map(|piece| Ok(piece?.text)).collect();
    assert_eq!(text?, second.text());
    assert_eq!(fork.messages, chat.messages);

    chat.messages.truncate(1);
    chat.messages[0].content = "only".into();
    assert_eq!(reused(&chat.reply(&letters(5))?), "<user: on".len() as i64);
    assert_eq!(chat.messages.len(), 2);
    Ok(())
}

#[test]
fn a_reply_that_does_not_end_adds_nothing() -> Result<()> {
    let model = load("chat_model");
    let mut chat = model.chat()?;
    chat.messages.push(Message::user("one"));
    let before = chat.messages.clone();
    let state = |chat: &Chat| {
        assert_eq!(chat.messages, before);
        chat.last().map(|last| (last.finish, last.text().len()))
    };

    assert_eq!(chat.stream(&letters(3))?.take(3).count(), 3);
    assert_eq!(state(&chat), Some((Finish::Cancelled, 3)));
    assert_eq!(code(chat.ask(&"long".repeat(2000), &letters(3))), ErrorCode::Context);
    assert_eq!(state(&chat), None);

    let cancel = Cancel::new()?;
    let mut stream = chat.stream(&letters(50).cancel(&cancel))?;
    stream.next().unwrap()?;
    cancel.trigger();
    assert_eq!(code(stream.next().unwrap()), ErrorCode::Cancelled);
    assert!(stream.next().is_none());
    assert_eq!(code(stream.response()), ErrorCode::Cancelled);
    assert_eq!(state(&chat), Some((Finish::Cancelled, 1)));

    assert_eq!(code(chat.extract::<Place>("two", &letters(2))), ErrorCode::Limit);
    assert_eq!(state(&chat), Some((Finish::MaxTokens, 2)));
    let error = chat.extract::<Unreadable>("two", &Options::new()).unwrap_err();
    assert!(error
        .to_string()
        .ends_with("Unreadable cannot be read from what the model wrote: out of range"));
    assert_eq!(state(&chat).unwrap().0, Finish::End);

    let dead_end = Options::new().schema(r#"{"const": "ab"}"#).bias(98, f64::NEG_INFINITY);
    assert_eq!(code(chat.ask("two", &dead_end)), ErrorCode::Argument);
    assert!(matches!(state(&chat), Some((Finish::Error, 2..))));

    model.unload();
    let path = scratch("unloaded").join("chat");
    chat.save(&path, &Options::new().save_cache(false))?;
    assert_eq!(load("chat_model").restore_chat(path, &Options::new())?.messages, before);
    Ok(())
}

#[test]
fn a_chat_that_outgrows_the_context_keeps_its_messages() -> Result<()> {
    let small = LoadOptions::new().device(Device::Cpu).context(64);
    let mut chat = Model::load(format!("{DATA}/chat_model"), &small)?.chat()?;
    for _ in 0..4 {
        chat.ask("one", &letters(5).drop_turns(true))?;
    }
    assert!(chat.last().unwrap().facts.int("dropped_turns") > Some(0));
    assert_eq!(code(chat.ask("one", &letters(5))), ErrorCode::Context);
    assert_eq!(chat.messages.len(), 8);
    Ok(())
}

#[test]
fn calls_a_tool_and_then_extracts() -> Result<()> {
    let folder = scratch("tools");
    for file in fs::read_dir(format!("{DATA}/chat_model")).unwrap().map(|file| file.unwrap()) {
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    fs::write(folder.join("chat_template.jinja"), include_str!("../../tools_template.jinja"))
        .unwrap();
    let model = load(folder);
    let mut chat = model.chat()?;
    chat.tools.push(Tool::new::<Place>("weather", "The forecast.")?);
    let forced = Options::new().seed(1).max_thinking_tokens(0).tool_choice(ToolChoice::Required);

    let whole = chat.fork()?.ask("Rain?", &forced)?.facts.int("reply_tokens").unwrap() as usize;
    let cut = chat.fork()?.ask("Rain?", &forced.clone().max_tokens(whole - 20))?.message;
    assert_eq!((cut.tool_calls.len(), &*cut.invalid_tool_calls[0].reason), (0, "it was cut short"));

    let calls = chat.ask("Rain?", &forced)?.message.tool_calls;
    assert_eq!((&*calls[0].name, calls[0].parse()?), ("weather", Place("Zürich".into())));
    chat.messages.push(Message::tool_result(&calls[0], "sleet"));
    assert_eq!(chat.messages[2].tool_call_id.as_ref(), Some(&calls[0].id));
    let prompt = model.render_chat(&chat.request()?, &Options::new())?;
    assert!(
        prompt.contains(r#"{"city": "Zürich"}}</tool_call>"#) && prompt.contains("tool: sleet")
    );

    assert_eq!(chat.extract::<Place>("Where?", &forced)?, Place("Zürich".into()));
    assert_eq!(chat.messages.len(), 5);
    Ok(())
}

#[test]
fn keys_cannot_replace_the_chats_own() -> Result<()> {
    let mut chat = load("chat_model").chat()?;
    chat.variables.insert("messages".into(), "x".into());
    assert_eq!(code(chat.request()), ErrorCode::Argument);
    chat.variables.clear();
    chat.messages.push(Message::user("one"));
    chat.messages[0].extra.insert("role".into(), "system".into());
    assert_eq!(code(chat.request()), ErrorCode::Argument);
    Ok(())
}

#[test]
fn resumes_from_a_private_file() -> Result<()> {
    let (model, path) = (load("chat_model"), scratch("resume").join("会話"));
    let mut chat = model.chat()?;
    chat.ask("one", &letters(5))?;
    chat.save(&path, &Options::new())?;
    #[cfg(unix)]
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0);

    let mut restored = model.restore_chat(&path, &Options::new())?;
    assert_eq!(reused(&restored.ask("two", &letters(5))?), reused(&chat.ask("two", &letters(5))?));
    assert_eq!(restored.messages, chat.messages);
    let elsewhere = load("models/llama").restore_chat(&path, &Options::new())?;
    assert_eq!(elsewhere.messages, chat.messages[..2]);
    Ok(())
}

#[test]
fn opens_the_files_of_every_language() -> Result<()> {
    let model = load("chat_model");
    let restore =
        |name| model.restore_chat(format!("{DATA}/chats/{name}.glydchat"), &Options::new());
    let own = fs::read(format!("{DATA}/chats/rust.glydchat")).unwrap();
    for language in ["c", "rust", "go", "csharp"] {
        let chat = restore(language)?;
        let [system, user, calling, result, answer] = &chat.messages[..] else {
            panic!("{chat:?}")
        };
        assert_eq!(system, &Message::system("\"é\" 😀 <b>\\\n\0"));
        assert_eq!(user.extra["at"].as_number(), Some(12345678901234567890u64));
        assert_eq!(calling.thinking.as_deref(), Some("Look it up."));
        assert_eq!(calling.tool_calls[0].arguments.to_string(), r#"{"z":"<ü>","a":1.50}"#);
        assert_eq!(calling.invalid_tool_calls[0].text, "{\"na");
        assert_eq!(result, &Message::tool_result(&calling.tool_calls[0], "sleet"));
        assert_eq!(answer.thinking.as_deref(), Some(""));
        assert_eq!(chat.tools[1], Tool::with_schema("clock", "The time.", Json::default()));
        assert_eq!(chat.variables["enable_thinking"].as_bool(), Some(false));
        // So the other languages' tests read what this one writes today.
        assert!(String::from_utf8_lossy(&own).contains(&chat.request()?));
    }
    for (name, key) in [("parts", "\"content\""), ("strict", "\"strict\"")] {
        let error = restore(name).unwrap_err();
        assert!(error.code() == ErrorCode::Unsupported && error.to_string().contains(key));
    }
    Ok(())
}

#[test]
fn json_is_read_strictly_and_written_as_it_was() -> Result<()> {
    let compact = r#"{"z":[-0,1.50,2E+400,true,false,null,[],{}],"a":"\"\\\u0000é"}"#;
    assert_eq!(compact.parse::<Json>()?.to_string(), compact);
    let spaced: Json = "\u{feff} {\r\n\t\"a\" : \"\\ud83d\\uDE00\\/\\b\\f\\n\\r\\t\" } ".parse()?;
    assert_eq!(spaced["a"].as_str(), Some("😀/\x08\x0c\n\r\t"));
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    nested(128).parse::<Json>()?;
    let faulty = r#"|01|1.|-|+1|1e|.5|tru|1 2|[1,]|[,1]|[1 2]|{"a":1,}|{"a"}|{a:1}|"a|"\é"|"\x"|"\u+123"|"\u12é"|"\ud83d"|"\ud83d\u0041"|"\ude00\ude00""#;
    for text in faulty.split('|').chain(["\"\n\"", &nested(129), &nested(100_000)]) {
        assert_eq!(code(text.parse::<Json>()), ErrorCode::Argument, "{text}");
    }
    Ok(())
}

/// An executor that parks its thread between polls.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let (signal, woken) = mpsc::channel();
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Signal(signal))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => woken.recv_timeout(Duration::from_secs(60)).unwrap(),
        }
    }
}

/// An executor that polls inside `wake`, and whose task lives only as long as its wakers.
struct Inline(Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>);

impl Wake for Inline {
    fn wake(self: Arc<Self>) {
        let (waker, mut task) = (Waker::from(self.clone()), self.0.lock().unwrap());
        let mut context = Context::from_waker(&waker);
        task.take_if(|future| future.as_mut().poll(&mut context).is_ready());
    }
}

#[test]
fn awaits_under_any_executor() -> Result<()> {
    let model = load("chat_model");
    let expected = model.chat()?.ask("one", &letters(200))?.message;
    let mut chat = model.chat()?;
    assert_eq!(block_on(chat.ask_async("one", &letters(200)))?.message, expected);
    assert_eq!(block_on(chat.extract_async("two", &Options::new())), Ok(Place("Zürich".into())));

    let (done, replies) = mpsc::channel();
    for _ in 0..4 {
        let (mut chat, done) = (model.chat()?, done.clone());
        let task = async move { done.send(chat.ask_async("one", &letters(200)).await).unwrap() };
        Arc::new(Inline(Mutex::new(Some(Box::pin(task))))).wake();
    }
    for _ in 0..4 {
        assert_eq!(replies.recv_timeout(Duration::from_secs(60)).unwrap()?.message, expected);
    }
    Ok(())
}

#[test]
fn a_dropped_future_adds_nothing_and_a_cancellation_wakes() -> Result<()> {
    let model = load("chat_model");
    // No reply advances while the model's thread is in this callback.
    let gate = Arc::new(Barrier::new(2));
    let (inside, once) = (gate.clone(), Once::new());
    let hold = letters(1).on_wake(move || once.call_once(|| _ = (inside.wait(), inside.wait())));
    let _holder = model.sequence()?.complete("a", &hold)?;
    gate.wait();

    let (mut chat, cancel) = (model.chat()?, Cancel::new()?);
    let options = letters(5).cancel(&cancel);
    let mut future = Box::pin(chat.ask_async("one", &options));
    let pending = future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();
    drop(future);
    let dropped = chat.last().map(|last| last.finish);

    let mut future = Box::pin(chat.ask_async("one", &options));
    let cancelled = block_on(poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        cancel.trigger();
        poll
    }));
    drop(future);
    gate.wait();
    assert_eq!((pending, dropped), (true, Some(Finish::Cancelled)));
    assert_eq!(code(cancelled), ErrorCode::Cancelled);
    assert!(chat.messages.is_empty());
    Ok(())
}
