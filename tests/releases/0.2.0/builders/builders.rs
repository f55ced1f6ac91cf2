//! Names each option that release 0.2.0 added, as it did. It only has to compile.

use glyd::{LoadOptions, Options, Pooling, ToolChoice};

fn main() {
    let _ = LoadOptions::new().offload(true).kept_tokens(1usize).measure_speed(true);

    let call = Options::new().cache_scope("a").drop_turns(true).tool_choice(ToolChoice::None);
    let call = call.pooling(Pooling::Mean).pooling(Pooling::Last).pooling(Pooling::First);
    let _ = call.prompt_name("query").truncate(true).dimensions(1usize).normalize(true);
}
