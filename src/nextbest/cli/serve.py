"""`nextbest serve`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextbest.cli.output import say


def serve(
    *,
    data: Path = Path("nextbest-data"),
    port: int = 8000,
    host: str = "127.0.0.1",
    database: Annotated[str | None, Parameter(env_var="NEXTBEST_DATABASE")] = None,
    examples: bool = False,
    access_log: bool = False,
) -> None:
    """Serve projects over HTTP, with a web console.

    Args:
        data: The folder of the SQLite database, and of the admin key that the first start makes
            unless NEXTBEST_ADMIN_KEY is set.
        port: The port to listen on.
        host: The address to listen on. Put a proxy with TLS in front of any but loopback.
        database: A postgresql:// address, which several servers can share.
        examples: Load the three examples into a database that has no projects.
        access_log: Log every request.
    """
    from nextbest.core.values import whole
    from nextbest.service import server

    def announce(address: str, key_file: Path | None) -> None:
        say(f"The console is at {address}")
        if key_file:
            say(f"The admin key is in {key_file}")

    port = whole("port", port, 1, 65_535)
    server.serve(
        data, host, port, database, examples=examples, access_log=access_log, announce=announce
    )
