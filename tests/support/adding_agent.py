"""A scripted model that acts as an agent, for tests of each protocol's loop of tool calls."""

from tests.support.scripted import calling

ADD = {
    "type": "object",
    "properties": {"b": {"type": "integer"}, "a": {"type": "integer"}},
    "required": ["b", "a"],
    "additionalProperties": False,
}
ANSWER = "It is 10."


def adds_four_numbers(request):
    """Two parallel calls, then one that needs their results, then the answer."""
    results = [int(turn.content) for turn in request.messages if turn.role == "tool"]
    if not results:
        both = calling("add", b=1, a=2) + calling("add", b=3, a=4)
        return f"<think>In pairs.</think>Adding.{both}"
    if len(results) == 2:
        return calling("add", b=results[0], a=results[1])
    return f"It is {results[2]}."


def assert_history_came_back(script):
    """The last request holds the first reply as the model wrote it, and each result in place."""
    *_, first, three, seven, second, ten = script.requests[-1].messages
    assert (first.reasoning, first.content) == ("In pairs.", "Adding.")
    calls = [*first.calls, *second.calls]
    written = ['{"b":1,"a":2}', '{"b":3,"a":4}', '{"b":3,"a":7}']
    assert [call.arguments.replace(" ", "") for call in calls] == written
    assert [(turn.call_id, turn.content) for turn in (three, seven, ten)] == [
        (call.id, result) for call, result in zip(calls, ("3", "7", "10"), strict=True)
    ]
