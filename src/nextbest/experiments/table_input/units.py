"""Checks that a table counts independent units, on which every verdict rests."""

import re

from nextbest.core.errors import InputError, show
from nextbest.experiments.table_input.columns import split_words
from nextbest.tables import Table

# What one person can have several of, in the languages that analytics tools export.
_EVENT = (
    r"sessions?|visits?|(page|screen)?views?|impressions?|impr|hits?|(page)?loads?|requests?"
    r"|events?|clicks|searches|queries|opens|exposures|entrances|pv"
    r"|sitzungen|besuche|\w*aufrufe|impressionen|visites|vues|sesiones|visitas|vistas|impresiones"
    r"|sessões|impressões|sessioni|visite|impressioni|sessies|weergaven|sesje|odsłony"
    r"|сеансы|визиты|показы|просмотры|セッション数?|表示回数|会话数?|浏览量|세션수?"
)
_PERSON = r"users?|visitors?|customers?|people|players?"


def check_unit(table: Table, visitors_column: str | None, user_column: str | None) -> None:
    """Raise InputError if the table counts events, of which one user can have several.

    The outcomes of one user's events are correlated, so counting each as a visitor overstates the
    evidence by a factor that the table does not show.
    """
    if visitors_column is not None:
        words = split_words(visitors_column)
        counts_people = any(re.fullmatch(_PERSON, word) for word in words)
        if counts_people or not any(re.fullmatch(_EVENT, word) for word in words):
            return
        cause = f"column {show(visitors_column)} counts events, not users"
        fix = "Count each user once and name that column with --visitors-column"
    else:
        event_id = re.compile(r"(ga )?(session|visit|page ?view|impression|request|event) ?id")
        names = [name for name in table.columns if event_id.fullmatch(" ".join(split_words(name)))]
        if user_column is not None or not names:
            return
        cause = f"column {show(names[0])} shows that each row is an event, not a user"
        fix = "Give each user one row and name their column with --user-column"
    raise InputError(
        f"{table.source}: {cause}, and users who return make chance look like a verdict. {fix}; "
        "or, if each event was randomised separately or came from a different user, confirm it "
        "with --independent"
    )


def check_distinct_users(table: Table, user_column: str) -> None:
    """Raise InputError if a user has more than one row."""
    first_rows: dict[str, int] = {}
    for row, user in enumerate(table.texts(user_column)):
        if user is not None and first_rows.setdefault(user, row) != row:
            raise InputError(
                f"{table.where(row, user_column)}: user {show(user)} appears again; give each "
                "user one row, in the period of their first visit"
            )
