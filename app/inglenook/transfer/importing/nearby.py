"""The chats that LM Studio and Jan keep on this computer. Their files are only ever read."""

import os
from pathlib import Path

from msgspec import Struct

from inglenook.models.sources import jan_data_folders, lm_studio_homes, other_apps_allowed


class Nearby(Struct, frozen=True):
    app: str
    folder: Path
    chats: int


def nearby_chats() -> list[Nearby]:
    if not other_apps_allowed():
        return []
    places = [
        *(
            ("LM Studio", home / "conversations", ".conversation.json")
            for home in lm_studio_homes()
        ),
        *(("Jan", data / "threads", "messages.jsonl") for data in jan_data_folders()),
    ]
    found = {}
    for app, folder, ending in places:
        names = (name for _, _, names in os.walk(folder) for name in names)
        if chats := sum(name.lower().endswith(ending) for name in names):
            found[folder.resolve()] = Nearby(app, folder, chats)
    return list(found.values())
