"""A chat's messages as a tree, and the one branch of it that is showing."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from inglenook.chats.records import Message, SiblingPosition


def nearest_left(message: str | None, deleted: Mapping[str, str | None]) -> str | None:
    """A message, or its nearest ancestor that is not among `deleted`, which maps ids to parents."""
    for _ in deleted:
        if message is None or message not in deleted:
            break
        message = deleted[message]
    return message


def without(messages: Iterable[Message], deleted: Mapping[str, str | None]) -> list[Message]:
    """The messages that are not among `deleted`. One whose parent is moves up to take its place."""
    return [
        replace(each, parent=nearest_left(each.parent, deleted)) if each.parent in deleted else each
        for each in messages
        if each.id not in deleted
    ]


class Tree:
    def __init__(self, messages: Iterable[Message] = (), leaf: str | None = None) -> None:
        self.messages = {message.id: message for message in messages}
        self._children: dict[str | None, list[str]] = {}
        for message in self.messages.values():
            self._children.setdefault(message.parent, []).append(message.id)
        self._follow(leaf if leaf in self.messages else self._below(None))

    @property
    def leaf(self) -> str | None:
        return self.branch[-1].id if self.branch else None

    def siblings(self, message: str) -> list[str]:
        """The ids of the messages that share this one's parent, oldest first, itself included."""
        return self._children[self.messages[message].parent]

    def place(self, message: str) -> SiblingPosition:
        siblings = self.siblings(message)
        return SiblingPosition(siblings.index(message) + 1, len(siblings))

    def is_showing(self, message: str) -> bool:
        return message in self._positions

    def has_children(self, message: str) -> bool:
        return message in self._children

    def neighbour(self, message: str) -> str | None:
        """The sibling before a message, or else the one after it."""
        siblings = self.siblings(message)
        at = siblings.index(message)
        return siblings[at - 1] if at else next(iter(siblings[1:]), None)

    def under(self, message: str) -> list[Message]:
        """The messages that follow this one, on every branch. Each comes after its parent."""
        found = [message]
        for name in found:
            found += (child for child in self._children.get(name, ()) if child != message)
        return [self.messages[name] for name in found[1:]]

    def chosen_child(self, message: str | None) -> Message | None:
        """Of the messages that follow this one, the one that was showing last."""
        children = (self.messages[child] for child in reversed(self._children.get(message, [])))
        return max(children, key=lambda child: child.chosen, default=None)

    def path(self, message: str | None) -> list[Message]:
        """The messages from the top of the chat down to `message`."""
        path: dict[str, Message] = {}
        while message in self.messages and message not in path:
            path[message] = self.messages[message]
            message = path[message].parent
        return list(reversed(path.values()))

    def put(self, message: Message) -> None:
        """Add a message, or replace it. A new one is not on the branch until it is shown."""
        if message.id not in self.messages:
            self._children.setdefault(message.parent, []).append(message.id)
        self.messages[message.id] = message
        if message.id in self._positions:
            self.branch[self._positions[message.id]] = message

    def show(self, message: str | None) -> list[Message]:
        """Show the branch through `message`. Returns the messages whose `chosen` changed."""
        self._follow(self._below(message))
        changed = [
            replace(self.messages[sibling], chosen=sibling == shown.id)
            for shown in self.branch
            for sibling in self._children[shown.parent]
            if self.messages[sibling].chosen != (sibling == shown.id)
        ]
        for each in changed:
            self.put(each)
        return changed

    def _below(self, message: str | None) -> str | None:
        """The leaf reached by taking, at each fork, the way that was showing last."""
        for _ in self.messages:
            if not (child := self.chosen_child(message)):
                break
            message = child.id
        return message

    def _follow(self, leaf: str | None) -> None:
        self.branch = self.path(leaf)
        self._positions = {message.id: at for at, message in enumerate(self.branch)}
