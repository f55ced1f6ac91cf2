//! Names each option as release 0.1.0 did. It only has to compile.

use glyd::{Cancel, Device, Embedding, Layout, LoadOptions, Matmul, Options, ToolChoice};

fn main() -> glyd::Result<()> {
    let cancel = Cancel::new()?;
    let mut load = LoadOptions::new();
    for layout in [Layout::Auto, Layout::Bf16, Layout::TwelveBit, Layout::Smallest] {
        load = load.layout(layout);
    }
    let load = load.device(Device::Cpu).device(Device::Auto);
    let load = load.device(Device::AnyCuda).device(Device::Cuda(0));
    let load =
        load.embedding(Embedding::Auto).embedding(Embedding::Device).embedding(Embedding::Host);
    let load = load.matmul(Matmul::Glyd).matmul(Matmul::CublasLt).graph(false).fallback("down");
    let load = load.max_capability(80u32).threads(1usize).context(64usize).chunk(8usize);
    let load = load.memory_budget(1u64).round_to_bf16(true).draft("lookup").overwrite(true);
    let _ = load.cancel(&cancel).on_progress(|_: u64, _: u64| {}).on_log(|_, _: &str| {});

    let call = Options::new().max_tokens(1usize).stop(".").ignore_end(true).seed(1i64);
    let call = call.temperature(1f64).top_k(1usize).top_p(1f64).min_p(0f64).bias(1, 1f64);
    let call = call.repetition_penalty(1f64).presence_penalty(0f64).frequency_penalty(0f64);
    let call = call.alternatives(1usize).reuse(false).schema("{}").max_thinking_tokens(1usize);
    let call = call.tool_choice(ToolChoice::Required).tool_choice(ToolChoice::Named("weather"));
    let call = call.raw_text(true).save_cache(false).add_special(false).parse_special(false);
    let _ = call.trust_messages(true).skip_special(false).cancel(&cancel).on_wake(|| {});
    Ok(())
}
