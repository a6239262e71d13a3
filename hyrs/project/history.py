"""Undo and redo. An action marks the rows that it adds and removes, and deletes nothing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from hyrs.project.database import IN_FORCE, Database


@dataclass(frozen=True)
class Action:
    id: int
    title: str
    token: str | None = None  # By which its sender knows it.


@dataclass(frozen=True)
class History:
    database: Database

    @property
    def last(self) -> Action | None:
        """What `undo` would take back."""
        return self._first("undone = 0 ORDER BY id DESC")

    @property
    def next(self) -> Action | None:
        """What `redo` would do again."""
        return self._first("undone = 1 ORDER BY id")

    def undo(self, expected: Action | None = None) -> Action | None:
        """Does nothing if another tab has acted since `expected` was shown."""
        with self.database.open(write=True):
            return self._mark(self.last, expected, undone=True)

    def redo(self, expected: Action | None = None) -> Action | None:
        with self.database.open(write=True):
            return self._mark(self.next, expected, undone=False)

    def records(self, kind: str) -> dict[str, Any]:
        query = f"SELECT key, value FROM records WHERE kind = ? AND {IN_FORCE} ORDER BY id"
        return {key: json.loads(value) for key, value in self.database.rows(query, kind)}

    @contextmanager
    def acting(self, title: str, token: str | None = None) -> Iterator[Action]:
        """A new action, which ends the chance to redo. One that changes nothing leaves no trace."""
        with self.database.open(write=True) as db:
            db.execute("SAVEPOINT acting")
            changes = None
            try:
                db.execute("DELETE FROM actions WHERE undone = 1")
                added = db.execute("INSERT INTO actions VALUES (NULL, ?, 0, ?)", (title, token))
                self.database.changed("labels")  # Nothing read from here on is cached as the old.
                before = db.total_changes
                yield Action(added.lastrowid or 0, title, token)
                changes = db.total_changes - before
            finally:
                if not changes:
                    db.execute("ROLLBACK TO acting")
                db.execute("RELEASE acting")
            self.database.changed("labels")

    def is_new(self, sender: str, number: int) -> bool:
        """Whether a sender's numbered message has not been seen. It then counts as seen."""
        with self.database.open(write=True) as db:
            query = "SELECT 1 FROM receipts WHERE sender = ? AND number >= ?"
            if db.execute(query, (sender, number)).fetchone():
                return False
            db.execute("REPLACE INTO receipts VALUES (?, ?)", (sender, number))
            return True

    def _first(self, condition: str) -> Action | None:
        found = self.database.rows(
            f"SELECT id, title, token FROM actions WHERE {condition} LIMIT 1"
        )
        return Action(*found[0]) if found else None

    def _mark(self, action: Action | None, expected: Action | None, undone: bool) -> Action | None:
        if action is None or expected not in (None, action):
            return None
        self.database.rows("UPDATE actions SET undone = ? WHERE id = ?", undone, action.id)
        self.database.changed("labels")
        return action
