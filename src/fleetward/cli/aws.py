"""`fleetward aws`: commands that work on an AWS IoT account."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from fleetward.cli.terminal import (
    AsJson,
    Yes,
    confirm,
    connect,
    counted,
    print_json,
    print_record,
    print_table,
    report,
    say,
    warn,
)
from fleetward.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fleetward.aws_account import Account, Connection

app = typer.Typer(help="Rapid rollouts on your own AWS IoT account, and importing from it.")

Result = TypeVar("Result")


def _account_option(name: str, help: str, metavar: str) -> Any:
    return typer.Option(f"--{name}", help=help, metavar=metavar, rich_help_panel="Account")


Profile = Annotated[str | None, _account_option("profile", "The AWS profile.", "NAME")]
Region = Annotated[str | None, _account_option("region", "The AWS region.", "REGION")]
EndpointUrl = Annotated[str | None, _account_option("endpoint-url", "Call this in place of AWS.", "URL")]
Quota = Annotated[
    list[str] | None,
    _account_option("quota", "Your calls a second, such as CreateThing=100. May be repeated.", "OPERATION=N"),
]


@contextmanager
def connected(context: typer.Context) -> Iterator[tuple["Connection", "Account"]]:
    from fleetward.aws_account import Account, Connection, read_quotas

    given = context.params
    quotas = read_quotas(given.get("quota") or ())
    with closing(Connection(given["profile"], given["region"], given["endpoint_url"])) as connection:
        yield connection, Account(connection.send, quotas)


def run(work: Coroutine[Any, Any, Result]) -> Result:
    import asyncio

    try:
        return asyncio.run(work)
    except KeyboardInterrupt:
        warn("Stopped. The same command goes on from here.")
        raise typer.Exit(130) from None


def teller(as_json: bool) -> Callable[[str], None]:
    return warn if as_json else say


@app.command()
def status(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="By default, every rollout.")] = None,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
) -> None:
    """Show how far rollouts have come."""
    from fleetward import aws_account

    async def read(account: "Account") -> list[dict[str, Any]]:
        names = [name] if name else await aws_account.rollout_names(account)
        found = [await aws_account.status(account, each) for each in names]
        return [each.model_dump(exclude={"counts"}) | each.counts for each in found]

    with connected(context) as (_, account):
        rows = run(read(account))
    if name:
        print_record(rows[0], as_json)
    else:
        print_table(
            rows, ["name", "status", "queued", "in_progress", "succeeded", "failed", "timed_out"], as_json
        )


@app.command()
def seed(
    context: typer.Context,
    prefix: str,
    count: Annotated[int | None, typer.Argument(min=1, help="How many to make.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the demo things with this prefix.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    quota: Quota = None,
) -> None:
    """Make demo things named PREFIX0, PREFIX1 and so on, or delete them."""
    from fleetward import aws_account

    if delete == (count is not None):
        raise Invalid("give a count to make things, or --delete to delete them")

    with connected(context) as (_, account):
        names = run(aws_account.find_seeds(account, prefix)) if delete else []
        done = run(aws_account.create_seeds(account, prefix, count)) if count else len(names)
    if names:
        confirm(f"Delete {counted(len(names), 'demo thing')}", yes)
        with connected(context) as (_, account):
            run(aws_account.delete_seeds(account, names))
    report({"count": done}, f"{'Deleted' if delete else 'Made'} {counted(done, 'demo thing')}.", as_json)


@app.command()
def cleanup(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(help="Without it, only the index settings are restored.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Also if things are queued or in progress.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    quota: Quota = None,
) -> None:
    """Remove a rollout's job, group and markers, and restore the index settings if nothing needs them."""
    from fleetward import aws_account

    if name:
        with connected(context) as (_, account):
            pending = run(aws_account.status(account, name)).pending
        if pending and not force:
            raise Conflict(f"{pending:,} things have yet to finish {name}; pass --force to cancel them")
        confirm(f"Delete the job {name} with its history, its group and its markers", yes)
    with connected(context) as (_, account):
        cleaned = run(aws_account.clean_up(account, name, teller(as_json))).model_dump()
    report(cleaned, "Done.", as_json)


@app.command("import")
def import_account(
    context: typer.Context,
    ledger: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Where to note what has been brought.")
    ] = None,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    quota: Quota = None,
) -> None:
    """Copy things, types, groups, shadows and certificates into the server, or their changes."""
    from fleetward.aws_account import Importer, Ledger

    with connect() as client, connected(context) as (connection, account):
        notes = (
            Ledger(ledger) if ledger else Ledger.between(connection.data_endpoint(), client.connection.url)
        )
        imported = run(Importer(account, client, notes, teller(as_json)).run())
    if as_json:
        print_json(imported.model_dump())
    else:
        rows = [
            {"kind": kind, "found": count, "changed": imported.changed[kind]}
            for kind, count in imported.found.items()
        ]
        print_table(rows, ["kind", "found", "changed"])
    for problem in imported.problems[:20]:
        warn(problem)
    if imported.problems:
        raise Conflict(
            f"{len(imported.problems):,} could not be copied, and the rest were; --json lists them all"
        )
