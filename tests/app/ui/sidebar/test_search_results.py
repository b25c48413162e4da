from datetime import datetime

from inglenook.ui.widgets.row_delegate import Role
from tests.support.sample_chats import archive, store, thread
from tests.support.waiting import until

DAY = datetime(2021, 3, 4, 12).timestamp()


def rows(user):
    results = user.sidebar.search.results
    return [results.item(row).text() for row in range(results.count())]


async def test_scrolling_reaches_every_chat_newest_first_and_dated(launch):
    store(*(archive(thread("a wren"), f"c{n}", title=f"{n}", updated=DAY - n) for n in range(130)))
    async with launch() as user:
        user.press("Ctrl+K")
        user.type("wren")
        results = user.sidebar.search.results
        await until(lambda: results.scrollToBottom() or len(rows(user)) == 130)
        assert rows(user) == [str(n) for n in range(130)]
        assert results.item(0).data(Role.DETAIL) == "4 Mar 2021"


async def test_a_chats_other_matches_unfold_and_open(launch):
    store(archive(thread(*(f"wren {n}" for n in range(30))), title="Birds"))
    async with launch() as user:
        user.press("Ctrl+K")
        user.type("wren")
        await until(lambda: rows(user) == ["Birds", "29 more in this chat"])
        user.press("Down", "Return")
        await until(lambda: rows(user)[-1] == "9 more in this chat")
        user.press(*["Down"] * 20, "Return")
        await until(lambda: len(rows(user)) == 30)
        chosen = []
        user.sidebar.search.chosen.connect(lambda hit, _: chosen.append(hit.message))
        user.press(*["Down"] * 8, "Return")
        await until(lambda: user.texts)
        assert chosen == ["m0"]
