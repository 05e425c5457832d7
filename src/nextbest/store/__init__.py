"""The event log, on SQLite or PostgreSQL. It knows nothing of what the events mean."""

from nextbest.store.database import Database, UnavailableError
from nextbest.store.log import Draft, Event, Head, Log

__all__ = ["Database", "Draft", "Event", "Head", "Log", "UnavailableError"]
