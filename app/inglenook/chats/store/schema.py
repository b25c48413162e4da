"""The tables, as numbered migrations. The format's version is how many have been applied.

A released migration never changes: add another.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE chats (
            key INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            pinned INTEGER NOT NULL,
            trashed REAL,
            model TEXT,
            named INTEGER NOT NULL,
            leaf TEXT,
            settings TEXT NOT NULL,
            draft TEXT NOT NULL,
            attached TEXT NOT NULL
        )""",
        "CREATE INDEX chats_in_order ON chats (pinned, updated)",
        # An id is unique within its chat only, so a fork or an import keeps the ids it came with.
        """CREATE TABLE messages (
            key INTEGER PRIMARY KEY,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id TEXT NOT NULL,
            parent TEXT,
            role TEXT NOT NULL,
            created REAL NOT NULL,
            state TEXT NOT NULL,
            writer TEXT,
            pinned INTEGER NOT NULL,
            chosen INTEGER NOT NULL,
            model TEXT,
            report TEXT,
            problem TEXT,
            attachments TEXT,
            read_all INTEGER NOT NULL,
            text TEXT NOT NULL,
            reasoning TEXT NOT NULL,
            UNIQUE (chat, id)
        )""",
        "CREATE INDEX messages_by_parent ON messages (chat, parent)",
        "CREATE INDEX messages_being_written ON messages (writer) WHERE state = 'writing'",
        """CREATE TABLE prompts (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            number INTEGER NOT NULL,
            message TEXT NOT NULL,
            base INTEGER,
            pieces TEXT NOT NULL,
            PRIMARY KEY (chat, number)
        )""",
        "CREATE INDEX prompts_by_message ON prompts (chat, message, number)",
        """CREATE TABLE documents (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (chat, id)
        )""",
        """CREATE TABLE imports (
            key INTEGER PRIMARY KEY,
            source TEXT NOT NULL,
            created REAL NOT NULL
        )""",
        """CREATE TABLE imported (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            import INTEGER NOT NULL REFERENCES imports,
            change BLOB NOT NULL,
            PRIMARY KEY (chat, import)
        )""",
        "CREATE INDEX imported_by_import ON imported (import)",
        "CREATE TABLE kept (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # The search tables keep their own copy of the terms. Without one, a delete must repeat
        # the terms exactly, and a newer Python's Unicode tables would corrupt the index.
        "CREATE VIRTUAL TABLE title_terms USING fts5 (terms, tokenize = ascii, columnsize = 0)",
        "CREATE VIRTUAL TABLE message_terms USING fts5 (terms, tokenize = ascii, columnsize = 0)",
        """CREATE TRIGGER chat_deleted AFTER DELETE ON chats BEGIN
            DELETE FROM title_terms WHERE rowid = old.key;
            -- An import's source is a file's name, which may be the chat's title.
            UPDATE imports SET source = '' WHERE source != ''
                AND NOT EXISTS (SELECT 1 FROM imported WHERE import = imports.key);
        END""",
        """CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN
            DELETE FROM message_terms WHERE rowid = old.key;
        END""",
    ),
    (
        # The `text` and `reasoning` columns stay, for search. `steps` is NULL when they say it
        # all (see `plain_steps`), so the usual message is stored once and no row is rewritten.
        "ALTER TABLE messages ADD COLUMN steps TEXT",
        "ALTER TABLE messages ADD COLUMN summary TEXT",
        # Set while a chat is being imported or erased. See `hidden.py`.
        "ALTER TABLE chats ADD COLUMN hidden TEXT",
        "CREATE INDEX chats_hidden ON chats (hidden) WHERE hidden NOT NULL",
        "ALTER TABLE chats ADD COLUMN edits TEXT NOT NULL DEFAULT '{}'",
        "ALTER TABLE chats ADD COLUMN queued TEXT NOT NULL DEFAULT '[]'",
        # Not a foreign key: an export may hold a chat in one file and its project in another.
        "ALTER TABLE chats ADD COLUMN project TEXT",
        "ALTER TABLE chats ADD COLUMN archived INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE projects (
            id TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            created REAL NOT NULL,
            trashed REAL,
            model TEXT,
            settings TEXT NOT NULL,
            files TEXT NOT NULL,
            paths TEXT NOT NULL,
            import INTEGER
        )""",
        """CREATE TABLE project_documents (
            project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
            id TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (id, project)
        )""",
        # The thumbnail comes first, so that reading it does not page through the content.
        "CREATE TABLE images (id TEXT PRIMARY KEY, thumbnail BLOB NOT NULL, content BLOB NOT NULL)",
        """CREATE TABLE chat_images (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            image TEXT NOT NULL,
            PRIMARY KEY (chat, image)
        ) WITHOUT ROWID""",
        "CREATE INDEX chat_images_by_image ON chat_images (image)",
        """CREATE TRIGGER image_released AFTER DELETE ON chat_images BEGIN
            DELETE FROM images WHERE id = old.image
                AND NOT EXISTS (SELECT 1 FROM chat_images WHERE image = old.image);
        END""",
        """CREATE TABLE deleted_messages (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id TEXT NOT NULL,
            parent TEXT,
            PRIMARY KEY (chat, id)
        ) WITHOUT ROWID""",
        # The chats that were saved lately, for other processes to read again. See `changes.py`.
        """CREATE TABLE changes (
            number INTEGER PRIMARY KEY,
            chat TEXT NOT NULL,
            process TEXT NOT NULL
        )""",
    ),
)
