"""Made-up exports of each app, and ways to read and import them."""

import json
import zipfile

from inglenook.chats.store import chat_rows
from inglenook.chats.store.archive import Archive, read_archive
from inglenook.chats.tree import Tree
from inglenook.transfer.importing.chat_reader import read_chats
from inglenook.transfer.importing.importer import ChatImporter
from tests.support.sample_chats import database

NOON = 1_700_000_000  # 2023-11-14T22:13:20Z


def node(parent, role, *parts, content=None, **fields):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


def chatgpt(name, *texts, **fields):
    """A line of messages m0, m1, …, from the user and the model in turn."""
    mapping = {"root": {"parent": None, "message": None}}
    for n, text in enumerate(texts):
        role = "assistant" if n % 2 else "user"
        mapping[f"m{n}"] = node(f"m{n - 1}" if n else "root", role, text, create_time=NOON + n)
    return {
        "id": name,
        "title": name,
        "create_time": NOON,
        "update_time": NOON + len(texts),
        "current_node": f"m{len(texts) - 1}",
        "default_model_slug": "gpt-4o",
        "mapping": mapping,
    } | fields


def busy_chatgpt():
    hidden = {"is_visually_hidden_from_conversation": True}
    custom = {"about_user_message": "I live in Oslo", "about_model_message": "Be brief."}
    image = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    answer = (
        'Go to \ue200entity\ue202["city","Zürich",0]\ue201 \ue200cite\ue202turn0search1\ue201.'
        " It is near【3†source】. 【注意】"
    )
    mapping = {
        "root": {"message": None},
        "system": node("root", "system", "Internal rules", metadata=hidden),
        "profile": node(
            "system",
            "user",
            content={"content_type": "user_editable_context", "user_profile": "I live in Oslo"},
            metadata={"is_user_system_message": True, "user_context_message_data": custom},
        ),
        "ask": node(
            "profile",
            "user",
            content={"content_type": "multimodal_text", "parts": [image, "Where is this café?"]},
            metadata={"attachments": [{"id": "file_1", "name": "a.png"}, {"name": "map.pdf"}]},
            create_time=NOON + 1,
        ),
        "think": node(
            "ask",
            "assistant",
            content={"content_type": "thoughts", "thoughts": [{"content": "Looks Swiss."}]},
            create_time=NOON + 2,
        ),
        "recap": node("think", "assistant", content={"content_type": "reasoning_recap"}),
        "call": node("recap", "assistant", "search(lake)", recipient="web"),
        "result": node("call", "tool", "Ten results"),
        "answer": node("result", "assistant", answer, metadata={"model_slug": "o3"}),
        "failed": {"parent": "ask", "message": None},
        "again": node("ask", "assistant", "No idea.", create_time=NOON + 9),
    }
    return chatgpt("Trip", mapping=mapping, current_node="answer", is_starred=True)


def claude():
    def message(name, parent, sender, second, *content, **fields):
        return {
            "uuid": name,
            "parent_message_uuid": parent,
            "sender": sender,
            "text": "",
            "content": list(content),
            "created_at": f"2023-11-14T22:13:{second}.000000Z",
        } | fields

    notes = {"file_name": "notes.txt", "extracted_content": "flour\n```\nwater"}
    return {
        "uuid": "c1",
        "name": "Crème brûlée",
        "model": "claude-sonnet",
        "created_at": "2023-11-14T22:13:20Z",
        "updated_at": "2023-11-14T23:14:20+01:00",
        "current_leaf_message_uuid": "a1",
        "chat_messages": [
            message(
                *("u", "00000000-0000-4000-8000-000000000000", "human", 21),
                text="How?",
                attachments=[notes],
                files=[{"file_name": "notes.txt"}, {"file_name": "dish.jpg"}],
            ),
            message(
                *("a1", "u", "assistant", 22),
                {"type": "thinking", "thinking": "Custard first."},
                {"type": "tool_use", "name": "web_search", "input": {"query": "custard"}},
                {"type": "tool_result", "content": [{"type": "text", "text": "Ten results"}]},
                {"type": "text", "text": "Bake it."},
            ),
            message("a2", "u", "assistant", 23, {"type": "text", "text": "Buy it."}),
        ],
    }


def open_webui():
    reply = (
        '<details type="reasoning" done="true" duration="2">\n<summary>Thought</summary>\n'
        "&gt; Is 1 &lt; 2?\n&gt; Yes.\n</details>\n"
        '<details type="tool_calls" name="add">\n<summary>Tool</summary>\n</details>\n'
        "It is `x[1]` [1]."
    )
    messages = {
        "u": {"role": "user", "content": "Größer?", "files": [{"type": "image", "url": "data:"}]},
        "a1": {"parentId": "u", "role": "assistant", "content": reply, "sources": [{}]},
        "a2": {"parentId": "u", "role": "assistant", "content": "Ma", "done": False, "model": "b"},
    }
    chat = {
        "title": "Sums",
        "models": ["qwen3:8b"],
        "params": {"system": "Be exact."},
        "history": {"currentId": "a1", "messages": messages},
    }
    return {"id": "w1", "chat": chat, "pinned": True, "created_at": NOON, "updated_at": NOON + 60}


def llama_cpp(name="l1"):
    """The heading and the messages."""

    def message(id_, parent, role, content, **fields):
        when = {"timestamp": NOON * 1000, "convId": name, "type": "text"}
        return {"id": id_, "parent": parent, "role": role, "content": content} | when | fields

    heading = {"id": name, "name": "Weather", "currNode": "a", "lastModified": NOON * 1000 + 500}
    return heading, [
        message("r", None, "system", "", type="root"),
        message("s", "r", "system", "Be kind.", type="system"),
        message("u", "s", "user", "Rain?", extra=[{"type": "IMAGE", "name": "sky.png"}]),
        message("c", "u", "assistant", "", reasoningContent="Ask.", toolCalls=[{"id": "1"}]),
        message("t", "c", "tool", "12 mm"),
        message("a", "t", "assistant", "Yes, 5 °C.", model="gemma"),
        message("b", "u", "assistant", "<think>Guess.</think>\nNo."),
    ]


def llama_cpp_lines(name="l1"):
    heading, messages = llama_cpp(name)
    first = {"type": "session", "harness": "llama.app"} | heading
    return [first, *({"type": "message", "message": message} for message in messages)]


def lm_studio():
    def says(text):
        return [{"type": "text", "text": text}]

    def turn(selected, *versions):
        return {"versions": list(versions), "currentlySelected": selected}

    steps = [
        {"type": "contentBlock", "style": {"type": "thinking"}, "content": says("Count.")},
        {"type": "toolStatus", "content": says("Calling")},
        {"type": "contentBlock", "content": says("Señor.")},
    ]
    picture = {"type": "file", "fileType": "image", "fileIdentifier": "cat.png"}
    return {
        "name": "Haiku",
        "createdAt": NOON * 1000,
        "lastUsedModel": {"identifier": "phi-4"},
        "perChatPredictionConfig": {
            "fields": [{"key": "llm.prediction.systemPrompt", "value": "Rhyme."}]
        },
        "messages": [
            turn(0, {"type": "singleStep", "role": "user", "content": [picture, *says("Write")]}),
            turn(
                0,
                {"type": "multiStep", "role": "assistant", "steps": steps},
                {"type": "singleStep", "role": "assistant", "content": says("Other.")},
            ),
            turn(7, {"type": "singleStep", "role": "user", "content": says("More")}),
        ],
    }


def jan(folder, name="j1"):
    def message(id_, role, text, kind="text", **metadata):
        content = [{"type": kind, "text": {"value": text}}]
        fixed = {"thread_id": name, "created_at": NOON * 1000, "completed_at": 0}
        return {"id": id_, "role": role, "content": content, "metadata": metadata} | fixed

    thread = {
        "id": name,
        "object": "thread",
        "title": "Birds",
        "assistants": [{"instructions": "Be Jan."}],
        "model": {"id": "jan-nano"},
        "created": NOON,
        "updated": NOON + 60,
    }
    messages = [
        message("u", "user", "Which bird?", parentId=None, activeChildId="a1"),
        message("a1", "assistant", "<think>Small.</think>A wren, voilà.", parentId="u"),
        message("a2", "assistant", "A crow.", parentId=None),
    ]
    write(folder / name / "thread.json", thread)
    write_lines(folder / name / "messages.jsonl", messages)
    return folder / name


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1), "utf-8")
    return path


def write_lines(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return path


def read(*paths):
    """The chats, and the skips as pairs."""
    found = list(read_chats(paths))
    skips = [(each.name, each.reason) for each in found if not isinstance(each, Archive)]
    return [each for each in found if isinstance(each, Archive)], skips


def only(path):
    (chat,), skips = read(path)
    assert skips == []
    return chat


def showing(archive):
    return [message.text for message in Tree(archive.messages, archive.chat.leaf).branch]


def bring_in(*paths, **watching):
    with database() as db:
        return ChatImporter(db, **watching).bring_in(paths)


def undo(outcome):
    with database() as db:
        return ChatImporter(db).undo(outcome.id)


def history():
    with database() as db:
        return {chat.id: read_archive(db, chat.id) for chat in chat_rows.list_chats(db)}
