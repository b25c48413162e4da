"""How each family of models writes its calls. `call_format.py` explains the shapes."""

from inglenook_engine.text.tool_calls.call_format import (
    GEMMA,
    LOOSE_JSON,
    PYTHON,
    CallFormat,
    Tags,
)


def _json_list(name: str, opens: str, closes: str = "", *signs: str) -> CallFormat:
    return CallFormat(
        name, "$object", opens=f"{opens}[", between=", ", closes=f"]{closes}", signs=signs
    )


def _deepseek(name: str, call: str, between: str, *signs: str) -> CallFormat:
    return CallFormat(
        name,
        f"<｜tool▁call▁begin｜>{call}<｜tool▁call▁end｜>",
        opens="<｜tool▁calls▁begin｜>",
        between=between,
        closes="<｜tool▁calls▁end｜>",
        signs=signs,
    )


def _invoke(name: str, section: str, prefix: str = "", attribute: str = "") -> CallFormat:
    return CallFormat(
        name,
        f'\n<{prefix}invoke name="$name">$arguments\n</{prefix}invoke>',
        Tags(f'\n<{prefix}parameter name="$key"{attribute}>$value</{prefix}parameter>'),
        opens=f"<{section}>",
        closes=f"\n</{section}>",
        other_call=f'\n<{prefix}invoke name="$name"/>',
    )


def _key_and_value(prefix: str = "", suffix: str = "") -> Tags:
    key, value = f"{prefix}arg_key{suffix}", f"{prefix}arg_value{suffix}"
    return Tags(f"\n<{key}>$key</{key}>\n<{value}>$value</{value}>")


_IS_STRING = ' string="$is_string"'
_PARAMETERS = '{"name": "$name", "parameters": $arguments}'

GENERAL = CallFormat(
    "general", "$object", opens="<tool_call>«[»", between=", ", closes="«]»</tool_call>"
)
"""For a model whose template has no tools, or has them in a format that is not described here."""

FORMATS = (
    CallFormat("qwen-json", "<tool_call>\n$object\n</tool_call>", between="\n"),
    CallFormat(
        "qwen-xml",
        "«<tool_call>\n»<function=$name>$arguments\n</function>\n</tool_call>",
        Tags("\n<parameter=$key>\n$value\n</parameter>"),
        between="\n",
        place="reasoning",
    ),
    CallFormat(
        "glm",
        "<tool_call>$name$arguments\n</tool_call>",
        _key_and_value(),
        between="\n",
        place="reasoning",
    ),
    CallFormat(
        "gpt-oss",
        "to=functions.$name«<|channel|>$channel»« »<|constrain|>« »json<|message|>$arguments",
        LOOSE_JSON,
        other_call="to=functions.$name«<|channel|>$channel»« json»<|message|>$arguments",
        between="<|end|><|start|>assistant«<|channel|>commentary» ",
        lead="«<|channel|>commentary» ",
        place="header",
    ),
    CallFormat("gemma-4", "<|tool_call>call:$name$arguments<tool_call|>", GEMMA),
    CallFormat("mistral", "[TOOL_CALLS]$name«[CALL_ID]$id»[ARGS]$arguments"),
    CallFormat(
        "mistral-list",
        "$object",
        opens="[TOOL_CALLS]« »[",
        between=", ",
        closes="]",
        envelope='{"name": "$name", "arguments": $arguments«, "id": "$id"»}',
    ),
    _deepseek(
        "deepseek-v3",
        "function<｜tool▁sep｜>$name\n```json\n$arguments\n```",
        "\n",
        "<｜tool▁sep｜>",
    ),
    _deepseek("deepseek-v3.1", "$name<｜tool▁sep｜>$arguments", ""),
    _invoke("deepseek-v3.2", "｜DSML｜function_calls", "｜DSML｜", _IS_STRING),
    _invoke("deepseek-v4", "｜DSML｜tool_calls", "｜DSML｜", _IS_STRING),
    _invoke("deepseek-v4.1", "｜DSML｜ calls", "｜DSML｜ ", _IS_STRING),
    CallFormat(
        "kimi-k2",
        "<|tool_call_begin|>«functions.»$name:$n<|tool_call_argument_begin|>$arguments"
        "<|tool_call_end|>",
        LOOSE_JSON,
        opens="<|tool_calls_section_begin|>",
        closes="<|tool_calls_section_end|>",
        place="reasoning",
        signs=("<|tool_calls_section_begin|>",),
        call_id="functions.$name:$n",
    ),
    CallFormat(
        "kimi-k3",
        '<|open|>call tool="$name" index="$n"<|sep|>$arguments<|close|>call<|sep|>',
        Tags('<|open|>argument key="$key" type="$type"<|sep|>$value<|close|>argument<|sep|>'),
        opens="<|open|>tools<|sep|>",
        closes="<|close|>tools<|sep|>«<|close|>message<|sep|>»",
        lead="<|close|>response<|sep|>",
    ),
    CallFormat(
        "lfm2",
        "$name$arguments",
        PYTHON,
        opens="<|tool_call_start|>[",
        between=", ",
        closes="]<|tool_call_end|>",
        signs=("<|tool_list_start|>", "List of tools: ["),
    ),
    _json_list("granite-3", "<|tool_call|>", "", "<|tool_call|> followed by"),
    _json_list("nemotron", "<TOOLCALL>", "</TOOLCALL>"),
    _json_list("apriel", "<tool_calls>", "</tool_calls>"),
    CallFormat("minimax-m1", "\n$object", opens="<tool_calls>", closes="\n</tool_calls>"),
    _invoke("minimax-m2", "minimax:tool_call"),
    CallFormat(
        "muse",
        '\n<atem:invoke name="$name">$arguments\n</atem:invoke>',
        Tags('\n<atem:parameter name="$key">$value</atem:parameter>'),
        opens="<atem:function_calls>",
        closes="\n</atem:function_calls>",
        lead=" to=$id<|message|>",
        place="reasoning",
    ),
    CallFormat(
        "seed",
        "<seed:tool_call>\n<function=$name>$arguments\n</function>\n</seed:tool_call>",
        Tags("\n<parameter=$key>$value</parameter>"),
        between="\n",
    ),
    CallFormat(
        "cohere",
        "\n$object",
        opens="<|START_ACTION|>[",
        between=",",
        closes="\n]<|END_ACTION|>",
        envelope='{"tool_call_id": "$n", "tool_name": "$name", "parameters": $arguments}',
    ),
    CallFormat(
        "apertus",
        '{"$name": $arguments}',
        opens="<|tools_prefix|>[",
        between=", ",
        closes="]«<|tools_suffix|>»",
    ),
    CallFormat(
        "hunyuan",
        "\n<tool_call:opensource>$name<tool_sep:opensource>$arguments\n</tool_call:opensource>",
        _key_and_value(suffix=":opensource"),
        opens="<tool_calls:opensource>",
        closes="\n</tool_calls:opensource>",
    ),
    CallFormat(
        "k2-horizon",
        "\n<ifm|tool_call>$name$arguments\n</ifm|tool_call>",
        _key_and_value("ifm|"),
        opens="<ifm|tool_calls>",
        closes="\n</ifm|tool_calls>",
    ),
    CallFormat(
        "minicpm",
        '<function name="$name">$arguments</function>',
        Tags('<param name="$key">$value</param>', verbatim=("<![CDATA[", "]]>")),
        between="\n",
    ),
    CallFormat(
        "solar",
        "<|tool_call:begin|>$id<|tool_call:name|>$name<|tool_call:args|>$arguments"
        "<|tool_call:end|>",
        opens="<|tool_calls|>",
    ),
    CallFormat("gigachat-3", "function call<|role_sep|>\n$object"),
    CallFormat("gigachat-3.1", "<|function_call|>$object"),
    CallFormat("functionary", "<function=$name>$arguments</function>"),
    # These two may have no marker, so they come last, and need their signs too.
    CallFormat(
        "llama-3",
        "«<|python_tag|>»$object",
        envelope=_PARAMETERS,
        signs=("<|start_header_id|>ipython", "<|header_start|>ipython"),
    ),
    CallFormat(
        "llama-4",
        "$name$arguments",
        PYTHON,
        opens="«<|python_start|>»[",
        between=", ",
        closes="]«<|python_end|>»",
        signs=("<|header_start|>",),
    ),
)
BY_NAME = {each.name: each for each in (GENERAL, *FORMATS)}
