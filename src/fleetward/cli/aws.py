"""`fleetward aws`: commands that work on an AWS IoT account."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from fleetward.cli import rollout_plan as options
from fleetward.cli.local_files import Encoding
from fleetward.cli.rollout_create import AcceptDoubtful
from fleetward.cli.selection import DryRun, Group, Query, selection
from fleetward.cli.terminal import (
    AsJson,
    Yes,
    confirm,
    connect,
    print_json,
    print_record,
    print_table,
    say,
    warn,
)
from fleetward.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fleetward.aws_account import Account, Connection
    from fleetward.aws_account.estimate import Estimate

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
Include = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Also the names in this file or s3://BUCKET/KEY.")
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Never the names in this file or s3://BUCKET/KEY.")
]


class Marker(StrEnum):
    SHADOW = "shadow"
    ATTRIBUTE = "attribute"


@contextmanager
def _connected(context: typer.Context) -> Iterator[tuple["Connection", "Account"]]:
    from fleetward.aws_account import Account, Connection, read_quotas

    given = context.params
    quotas = read_quotas(given.get("quota") or ())
    with closing(Connection(given["profile"], given["region"], given["endpoint_url"])) as connection:
        yield connection, Account(connection.send, quotas)


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    import asyncio

    try:
        return asyncio.run(work)
    except KeyboardInterrupt:
        warn("Stopped. The same command goes on from here.")
        raise typer.Exit(130) from None


def _teller(as_json: bool) -> Callable[[str], None]:
    return warn if as_json else say


@app.command()
def rollout(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The AWS job id.")],
    document: options.DocumentFile = None,
    artifact: Annotated[
        str | None,
        typer.Option(metavar="s3://BUCKET/KEY", help="Put a link to this in the document, as `url`."),
    ] = None,
    role_arn: Annotated[str | None, typer.Option(help="The role with which AWS signs S3 links.")] = None,
    description: options.Description = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    encoding: Encoding = None,
    accept_doubtful: AcceptDoubtful = False,
    continuous: options.Continuous = False,
    poll: Annotated[str, typer.Option(metavar="DURATION", help="How often --continuous looks.")] = "30s",
    rate: options.Rate = 1000,
    marker: Annotated[Marker, typer.Option(help="Where the marker is written.")] = Marker.SHADOW,
    snapshot: Annotated[
        bool, typer.Option("--snapshot", help="Fill a static group first, and mark nothing.")
    ] = False,
    abort_at: options.AbortAt = 20,
    abort_after: options.AbortAfter = 50,
    timeout: options.Timeout = "24h",
    retries: options.Retries = 1,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
    endpoint_url: EndpointUrl = None,
    quota: Quota = None,
) -> None:
    """Run an AWS job on the selected things at full rate from the start. Run it again to resume."""
    from fleetward import aws_account, times
    from fleetward.aws.s3 import parse_location
    from fleetward.fleet import Selection

    if document is None and artifact is None:
        raise Invalid("say what the things get, with --document or --artifact")
    if query is not None and not query.strip():
        raise Invalid("the query is empty; write * for every thing")
    tell, content, given = (
        _teller(as_json),
        options.read_document(document) if document else {},
        context.params,
    )
    with _connected(context) as (connection, account):
        if artifact:
            content["url"] = aws_account.artifact_link(artifact, connection.region)
        chosen = _selection(connection, query, group, include or [], exclude or [], encoding)
        if query is None and not group and not any(chosen["include"].values()):
            raise Invalid("the include list is empty")
        plan = aws_account.Plan(
            name,
            Selection(**chosen),
            content,
            way="snapshot" if snapshot else "shadow" if marker is Marker.SHADOW else "attribute",
            continuous=continuous,
            per_minute=given["rate"],
            accept_doubtful=accept_doubtful,
            description=description,
            role_arn=role_arn,
            abort_at=given["abort_at"],
            abort_after=abort_after,
            timeout_seconds=times.parse_duration(given["timeout"]) / times.SECOND,
            retries=given["retries"],
            poll=times.parse_duration(poll) / times.SECOND,
        )
        if dry_run:
            in_s3 = [
                parse_location(source) for source in (*(include or ()), *(exclude or ())) if "://" in source
            ]
            found = _run(aws_account.estimate(account, plan, in_s3, warn))
            print_json(found.model_dump()) if as_json else _show_estimate(found)
            return
        outcome = _run(aws_account.Rollout(account, plan, tell).run())
    if as_json:
        print_json(outcome.model_dump())
    else:
        admitted = outcome.admitted + outcome.admitted_before
        say(f"Admitted {admitted:,} of {outcome.selected:,} things. See `fleetward aws status {name}`.")
    if outcome.failed:
        raise Conflict(f"AWS refused {len(outcome.failed):,} of the things; --json lists them all")
    if outcome.held_back:
        raise Conflict(
            f"{len(outcome.held_back):,} things were held back, as excluded names nearly match them; "
            "to admit them, run this again with --accept-doubtful-exclusions"
        )
    if not outcome.selected:
        raise Invalid("no thing is selected")


def _selection(
    connection: "Connection",
    query: str | None,
    group: list[str] | None,
    include: list[str],
    exclude: list[str],
    encoding: str | None,
) -> dict[str, Any]:
    import tempfile

    with tempfile.TemporaryDirectory() as folder:

        def local(source: str) -> str:
            return (
                str(connection.download(source, Path(tempfile.mkdtemp(dir=folder))))
                if "://" in source
                else source
            )

        return selection(
            query, group, list(map(local, include)), list(map(local, exclude)), encoding=encoding
        )


def _show_estimate(found: "Estimate") -> None:
    from fleetward import times

    if found.count is None:
        say("The things cannot be counted until the index is built, which a dry run does not start.")
    else:
        duration = times.format_duration(max(1, round(found.seconds or 0)) * times.SECOND)
        print_record(
            {
                "things": f"{found.count:,}, after excluding {found.excluded:,}",
                "calls": ", ".join(f"{count:,} {operation}" for operation, count in found.calls.items()),
                "time": f"{duration} until all have the job",
                "cost": f"about ${found.dollars:,.2f} at list prices, without retries",
            }
        )
    if found.turns_on_indexing:
        say("It would turn on registry and shadow indexing, which AWS bills for the whole fleet.")
    say("The IAM policy for this rollout, its status and its cleanup:")
    print_json(found.policy)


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

    with _connected(context) as (_, account):
        rows = _run(read(account))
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

    with _connected(context) as (_, account):
        names = _run(aws_account.find_seeds(account, prefix)) if delete else []
        done = _run(aws_account.create_seeds(account, prefix, count)) if count else len(names)
    if names:
        confirm(f"Delete {len(names):,} demo things", yes)
        with _connected(context) as (_, account):
            _run(aws_account.delete_seeds(account, names))
    print_json({"count": done}) if as_json else say(
        f"{'Deleted' if delete else 'Made'} {done:,} demo things."
    )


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
        with _connected(context) as (_, account):
            pending = _run(aws_account.status(account, name)).pending
        if pending and not force:
            raise Conflict(f"{pending:,} things have yet to finish {name}; pass --force to cancel them")
        confirm(f"Delete the job {name} with its history, its group and its markers", yes)
    with _connected(context) as (_, account):
        cleaned = _run(aws_account.clean_up(account, name, _teller(as_json))).model_dump()
    print_json(cleaned) if as_json else say("Done.")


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

    with connect() as client, _connected(context) as (connection, account):
        notes = (
            Ledger(ledger) if ledger else Ledger.between(connection.data_endpoint(), client.connection.url)
        )
        imported = _run(Importer(account, client, notes, _teller(as_json)).run())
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
