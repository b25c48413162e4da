"""What an import, or the undoing of one, has done, and how that is put into words."""

from msgspec import Struct

from inglenook.transfer.importing.records import Skip


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """The counts so far. Those of an import come first, then those of an undo."""

    id: int | None = None
    """The import's id, which is set once it has changed something."""
    imported: int = 0
    updated: int = 0
    already: int = 0
    skipped: int = 0
    placeholders: int = 0
    """The parts of the imported and updated chats that a placeholder stands for."""
    projects: int = 0
    removed: int = 0
    reverted: int = 0
    kept: int = 0
    fraction: float = 0
    cancelled: bool = False


class ImportProgress(Struct, frozen=True):
    """The counts, with the chats that were changed and skipped since the step before."""

    outcome: Outcome
    changed: list[str] = []
    skips: list[Skip] = []


def count(chats: int) -> str:
    return f"{chats:,} chat{'s' * (chats != 1)}"


def import_summary(outcome: Outcome) -> str:
    updated = f"{outcome.updated:,} updated, " if outcome.updated else ""
    parts = f" Images, files or other parts marked “not imported”: {outcome.placeholders:,}."
    parts *= bool(outcome.placeholders)
    projects = f" Projects added: {outcome.projects:,}." * bool(outcome.projects)
    return (
        f"{count(outcome.imported)} imported, {updated}"
        f"{outcome.already:,} already there, {outcome.skipped:,} skipped.{projects}{parts}"
    )


def undo_summary(outcome: Outcome) -> str:
    words = f"{count(outcome.removed)} removed."
    if outcome.reverted:
        words += f" {count(outcome.reverted)} put back as before."
    if outcome.kept:
        words += f" {count(outcome.kept)} kept, for what was written or imported since."
    return words
