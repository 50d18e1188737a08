"""People who sign in to the console."""

import sys
from typing import Annotated

import typer

from fleetward.cli.terminal import AsJson, connect, print_table

app = typer.Typer(help="People who sign in to the console.")

_ROLE = typer.Option(help="viewer, operator or admin.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


@app.command()
def add(
    name: str,
    role: Annotated[str, _ROLE] = "viewer",
    password: Annotated[bool, typer.Option(help="Without one, the user signs in by OpenID Connect.")] = True,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    connect().users.add(name, role, _read_password() if password else None)


@app.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    print_table(connect().users.list(), ["name", "role", "has_password", "created_at"], as_json)


@app.command()
def change(
    name: str,
    role: Annotated[str | None, _ROLE] = None,
    password: Annotated[bool, typer.Option("--password", help="Set a new password.")] = False,
) -> None:
    """Change a user's role or password, which signs them out everywhere."""
    connect().users.change(name, role, _read_password() if password else None)


@app.command()
def delete(name: str) -> None:
    """Remove a user, and end their sessions."""
    connect().users.delete(name)
