"""Converts another app's message tree to a chat, repairing missing parents and cycles."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Chat, ChatSettings, Message, Step, plain_steps
from inglenook.chats.store.archive import Archive
from inglenook.chats.titles import first_words
from inglenook.chats.tree import Tree
from inglenook.clean_text import one_line
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.images import ReadImageFile, with_foreign_images
from inglenook.transfer.importing.projects import from_foreign
from inglenook.transfer.importing.records import (
    CHAT_LIMIT,
    HIDDEN,
    NO_MESSAGES,
    TOO_LARGE,
    ForeignChat,
    Node,
    UnreadableError,
)
from inglenook.transfer.importing.text import after_files, paragraphs
from inglenook_engine.text.tokens import well_formed

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys((HIDDEN, "tool", "function", "ipython"), HIDDEN),
}


def to_archive(app: str, thread: ForeignChat, read_image: ReadImageFile | None = None) -> Archive:
    nodes: dict[str, Node] = {}
    for node in map(_with_our_role, thread.nodes):
        # A repeated id is an update of that entry, so it keeps its original parent.
        nodes[node.id] = replace(node, parent=nodes.get(node.id, node).parent)
    parents = parents_first({name: node.parent for name, node in nodes.items()})
    _move_results_to_calls(nodes, parents)
    shown, stand_ins = _shown(nodes, parents)
    if not shown:
        raise UnreadableError(NO_MESSAGES)
    known = [when for node in nodes.values() if (when := node.created)]
    created = thread.created or min(known, default=thread.updated) or time.time()
    places = {name: place for place, name in enumerate(nodes)}
    messages: dict[str, Message] = {}
    for node in shown:
        messages[node.id] = Message(
            id=_message_id(node.id),
            parent=None if node.parent is None else _message_id(node.parent),
            role="user" if node.role == "user" else "assistant",
            steps=_storable_steps(node),
            created=node.created
            or (created if node.parent is None else messages[node.parent].created),
            state=node.state,
            model=None if node.role == "user" else one_line(node.model or thread.model) or None,
            chosen=node.chosen,
        )
    order = sorted(messages, key=lambda name: (messages[name].created, places[name]))
    tree = Tree(_one_chosen([messages[name] for name in order]))
    if (leaf := stand_ins.get(thread.leaf)) is not None:
        tree.show(_message_id(leaf))
    first = messages[shown[0].id]
    within = thread.project
    project = digest(app, within.id) if within else None
    chat = Chat(
        id=digest(app, thread.id or f"{thread.created or thread.title} {first.text}"),
        title=one_line(thread.title) or first_words(after_files(tree.branch[0].text)),
        created=created,
        updated=thread.updated or max([created, *known]),
        pinned=thread.pinned,
        archived=thread.archived,
        project=project,
        settings=ChatSettings(system_prompt=storable(_system_prompt(thread, nodes, parents))),
        leaf=tree.leaf,
    )
    named = from_foreign(project, within) if project and within and within.name else None
    archive = Archive(chat, list(tree.messages.values()), [], project=named)
    images = {_message_id(node.id): node.images for node in shown if node.images}
    return with_foreign_images(archive, images, read_image) if read_image else archive


def parents_first(links: Mapping[str, str | None]) -> dict[str, str | None]:
    """Each id's parent, after that parent's own entry. A lost parent or a cycle makes a root."""
    mended: dict[str, str | None] = {}
    for start in links:
        path: dict[str, None] = {}
        name: str | None = start
        while name is not None and name in links and name not in mended and name not in path:
            path[name] = None
            name = links[name]
        upwards = list(path)
        if name in path:
            # Cut above the entry at which the cycle was met, which the file has first.
            at = upwards.index(name)
            upwards, name = [*upwards[:at], *upwards[at + 1 :], upwards[at]], None
        for each in reversed(upwards):
            mended[each] = links[each] if links[each] in mended else None
    return mended


def storable(text: str) -> str:
    return well_formed(text).replace("\0", "\ufffd")


def digest(*parts: str) -> str:
    joined = "\0".join(parts).encode(errors="surrogatepass")
    return hashlib.blake2b(joined, digest_size=16).hexdigest()


def _message_id(name: str) -> str:
    return digest(name)[:20]


def _storable_steps(node: Node) -> tuple[Step, ...]:
    if not node.steps or node.role == "user":
        return plain_steps(storable(node.text), storable(node.reasoning))
    # Calls get new ids, since some apps have none, and some templates take only nine characters.
    return tuple(
        replace(
            step,
            id=digest(node.id, str(at))[:9],
            arguments=storable(step.arguments),
            result=storable(step.result),
        )
        if isinstance(step, CallStep)
        else replace(step, text=storable(step.text))
        for at, step in enumerate(calls.tidied(node.steps))
    )


def _move_results_to_calls(nodes: dict[str, Node], parents: Mapping[str, str | None]) -> None:
    """Give the text of each node that is a result to its call, in the nearest node with calls."""
    callers: dict[str | None, str | None] = {None: None}
    for name, parent in parents.items():
        node = nodes[name]
        callers[name] = name if node.steps else None if node.role == "user" else callers[parent]
        if node.answers is not None and (caller := callers[parent]) is not None:
            steps = list(nodes[caller].steps)
            calls.answer(steps, node.answers, node.text, images=node.images)
            nodes[caller] = replace(nodes[caller], steps=tuple(steps))


def _with_our_role(node: Node) -> Node:
    """What an unknown speaker said is kept as a reply, under a line that names the speaker."""
    if role := _ROLES.get(node.role):
        return node if role == node.role else replace(node, role=role)
    label = f"[From {one_line(node.role) or 'an unknown speaker'}]" if node.text.strip() else ""
    return replace(node, role="assistant", text=paragraphs([label, node.text]))


def _system_prompt(
    thread: ForeignChat, nodes: Mapping[str, Node], parents: Mapping[str, str | None]
) -> str:
    """The chat's own, then the system messages of the branch that is showing, or of any."""
    showing, name = set(), thread.leaf or None
    while name is not None and name in parents:
        showing.add(name)
        name = parents[name]
    said = [nodes[name] for name in parents if nodes[name].role == "system"]
    said = [node for node in said if node.id in showing] or said
    return paragraphs(dict.fromkeys([thread.system_prompt, *(node.text for node in said)]))


def _shown(
    nodes: Mapping[str, Node], parents: Mapping[str, str | None]
) -> tuple[list[Node], dict[str, str | None]]:
    """The messages, parents first, and for every node the one that stands for it."""
    nearest: dict[str, str | None] = {}
    visible: dict[str, Node] = {}
    below: defaultdict[str | None, list[Node]] = defaultdict(list)
    for name, parent in parents.items():
        node, over = nodes[name], None if parent is None else nearest[parent]
        has_content = node.text.strip() or node.reasoning.strip() or node.steps
        if node.role in ("user", "assistant") and has_content:
            visible[name] = replace(node, parent=over)
            below[over].append(node)
        nearest[name] = name if name in visible else over
    # A step is folded into each of the replies that go on from it.
    folded = {
        name: below[name][-1].id
        for name, node in visible.items()
        if node.step and {child.role for child in below[name]} == {"assistant"}
    }
    for name in reversed(folded):
        folded[name] = folded.get(folded[name], folded[name])
    shown, size = [], 0
    for node in visible.values():
        if node.id not in folded:
            steps = [node]
            while (parent := steps[-1].parent) in folded:
                steps.append(visible[parent])
            shown.append(_joined(steps[::-1]))
            size += sum(len(step.text) + len(step.reasoning) for step in steps)
            size += sum(len(step.text) for step in shown[-1].steps if isinstance(step, CallStep))
            if size > CHAT_LIMIT:
                raise UnreadableError(TOO_LARGE)
    return shown, {name: folded.get(over or "", over) for name, over in nearest.items()}


def _joined(steps: list[Node]) -> Node:
    parts = [
        part for node in steps for part in node.steps or plain_steps(node.text, node.reasoning)
    ]
    return replace(
        steps[-1],
        steps=calls.if_any_calls(parts),
        parent=steps[0].parent,
        images=tuple(source for step in steps for source in step.images),
        text=paragraphs(step.text for step in steps),
        reasoning=paragraphs(step.reasoning for step in steps),
        created=steps[0].created or steps[-1].created,
        model=steps[-1].model or steps[0].model,
    )


def _one_chosen(messages: list[Message]) -> Iterable[Message]:
    """Choose one child at each fork: the one that is marked as chosen, or else the newest."""
    ways = {message.parent: message.id for message in messages}
    ways |= {message.parent: message.id for message in messages if message.chosen}
    return (replace(message, chosen=ways[message.parent] == message.id) for message in messages)
