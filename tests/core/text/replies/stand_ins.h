// Small chat templates, each with one of the published forms of tool call.
#pragma once

#include <string>

namespace glyd {

// `calls` renders the list of that name. `prompt` ends the prompt.
inline std::string StandIn(const std::string& calls, const std::string& prompt = "") {
  return "{% for t in tools or [] %}{{ (t.function or t).name }};{% endfor %}"
         "{% for m in messages %}{{ m.role }}:{{ m.content }}"
         "{% if m.tool_calls %}{% set calls = m.tool_calls %}" +
         calls + "{% endif %};{% endfor %}{% if add_generation_prompt %}" + prompt + "{% endif %}";
}

inline std::string EachCall(const std::string& call) {
  return "{% for c in calls %}{% set f = c.function %}" + call + "{% endfor %}";
}

// Not inline: for Windows, clang 14 would initialise them in any order.
const std::string kTaggedCalls = EachCall("<tool_call>\n{{ f | tojson }}\n</tool_call>");

// With "open", it opens the thinking block itself.
const std::string kThinkerTemplate = StandIn(
    kTaggedCalls, "{{ '<think>\\n' if open }}{{ '<think></think>' if enable_thinking is false }}");

const std::string kXmlTemplate =
    StandIn(EachCall("<tool_call>\n<function={{ f.name }}>\n{% for k, v in f.arguments.items() %}"
                     "<parameter={{ k }}>\n{{ v if v is string else v | tojson }}\n</parameter>\n"
                     "{% endfor %}</function>\n</tool_call>"));

const std::string kGemmaTemplate =
    StandIn(EachCall("<|tool_call>call:{{ f.name }}{{ '{' }}{% for k, v in f.arguments.items() %}"
                     "{{ k }}:{{ '<|\"|>' + v + '<|\"|>' if v is string else v }}"
                     "{{ ',' if not loop.last }}{% endfor %}}<tool_call|>"),
            "{{ '<|channel>thought\\n' if open }}");

const std::string kListTemplate =
    StandIn("[TOOL_CALLS]{{ calls | map(attribute='function') | list | tojson }}");

const std::string kArgsTemplate =
    StandIn(EachCall("{{ raise_exception('Bad id') if c.id | length != 9 }}"
                     "[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}"),
            "{{ '[THINK]' if open }}");

// It renders no calls.
const std::string kInstructingTemplate =
    "{{ 'Call with <|tool_call|>.' if tools }}"
    "{{ 'Use <think></think><response></response>.' if thinking }}" +
    StandIn("");

const std::string kBareTemplate =
    StandIn("{{ raise_exception('One call a turn') if calls | length > 1 }}" +
            EachCall("{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"));

// It has the markers of a known form, around something else.
const std::string kUnknownFormTemplate = StandIn(
    EachCall("<tool_call>{{ f.name }}{% for k, v in f.arguments.items() %}<key>{{ k }}</key>{{ v }}"
             "{% endfor %}</tool_call>"));

}  // namespace glyd
