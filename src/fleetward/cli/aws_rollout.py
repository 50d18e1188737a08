"""`fleetward aws rollout`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli import rollout_plan as options
from fleetward.cli.aws import EndpointUrl, Profile, Quota, Region, connected, run, teller
from fleetward.cli.local_files import Encoding
from fleetward.cli.rollout_create import AcceptDoubtful
from fleetward.cli.selection import DryRun, Group, Query, selection
from fleetward.cli.terminal import (
    AsJson,
    print_json,
    print_record,
    say,
    warn,
)
from fleetward.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fleetward.aws_account import Connection
    from fleetward.aws_account.estimate import Estimate

app = typer.Typer()

Include = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Also the names in this file or s3://BUCKET/KEY.")
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Never the names in this file or s3://BUCKET/KEY.")
]


class Marker(StrEnum):
    SHADOW = "shadow"
    ATTRIBUTE = "attribute"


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
        teller(as_json),
        options.read_document(document) if document else {},
        context.params,
    )
    with connected(context) as (connection, account):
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
            found = run(aws_account.estimate(account, plan, in_s3, warn))
            print_json(found.model_dump()) if as_json else _show_estimate(found)
            return
        outcome = run(aws_account.Rollout(account, plan, tell).run())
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
