"""`rollout create`: from files and options to a running rollout."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward import times
from fleetward.cli import rollout_display
from fleetward.cli import rollout_plan as options
from fleetward.cli.local_files import Encoding
from fleetward.cli.selection import DryRun, Exclude, Group, Include, Query, selection
from fleetward.cli.terminal import AsJson, connect, counted, print_json, report, say, warn
from fleetward.errors import Invalid

if TYPE_CHECKING:
    from fleetward.client import Client

app = typer.Typer()

AcceptDoubtful = Annotated[
    bool,
    typer.Option(
        "--accept-doubtful-exclusions",
        help="Go ahead although the exclude list is empty, or nearly matches selected devices.",
    ),
]


@app.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Also its AWS job id.")],
    document: options.DocumentFile = None,
    artifact: options.Artifact = None,
    version: options.Version = None,
    part: options.Part = None,
    device_type: options.DeviceType = None,
    allow_downgrade: options.AllowDowngrade = False,
    description: options.Description = None,
    template: options.Template = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    encoding: Encoding = None,
    accept_doubtful: AcceptDoubtful = False,
    continuous: options.Continuous = False,
    rate: options.Rate = None,
    ramp: options.Ramp = None,
    max_in_progress: options.MaxInProgress = None,
    start: options.Start = None,
    end: options.End = None,
    window: options.Window = None,
    waves: options.Waves = None,
    soak: options.Soak = None,
    approve: options.Approve = False,
    spread: options.Spread = None,
    watch: options.Watch = None,
    restart_time: options.RestartTime = None,
    no_roll_back: options.NoRollBack = False,
    all_at_once: options.AllAtOnce = False,
    abort_at: options.AbortAt = None,
    abort_after: options.AbortAfter = 10,
    timeout: options.Timeout = None,
    retries: options.Retries = None,
    dry_run: DryRun = False,
    wait: Annotated[bool, typer.Option("--wait", help="Then follow it, as `rollout watch` does.")] = False,
    save_template: Annotated[
        bool,
        typer.Option("--save-template", help="Start nothing, and keep the options as the template NAME."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Roll a document or an artifact out to the selected devices."""
    plan, client = options.plan(context.params), connect()
    file = Path(artifact) if artifact and Path(artifact).is_file() else None
    if not file and (version or part or device_type):
        raise Invalid(
            "--version, --part and --device-type describe a new artifact; pass its file as --artifact"
        )
    if save_template and (query or group or include or exclude or dry_run):
        raise Invalid(
            "a template holds no devices; leave out --query, --group, --include, --exclude and --dry-run"
        )
    if not save_template:
        plan |= {
            "selection": selection(query, group, include, exclude, encoding=encoding),
            "accept_doubtful_exclusions": accept_doubtful,
        }
    if dry_run:
        _preview(
            client.rollouts.preview(name, device_types=(device_type or []) if file else None, **plan), as_json
        )
        return
    if file:
        plan["artifact"] = client.artifacts.upload(
            file, version=version, device_types=device_type or (), part=part
        )["sha256"]
    if save_template:
        saved = client.rollouts.save_template(name, **plan)
        report(saved, f"Saved the template {name}", as_json)
        return
    rollout = client.rollouts.create(name, **plan)
    for warning in rollout["warnings"]:
        warn(warning)
    if not as_json:
        say(f"Created {name} for {counted(rollout['total'], 'device')}")
    if wait:
        follow(client, name, None, as_json)
    report(rollout, rollout_display.summary(rollout), as_json)


def _preview(preview: dict[str, Any], as_json: bool) -> None:
    (print_json if as_json else rollout_display.show_preview)(preview)
    for warning in preview["warnings"]:
        warn(warning)
    if preview["problems"]:
        raise Invalid("; ".join(preview["problems"]))


def follow(client: "Client", name: str, timeout: str | None, as_json: bool) -> None:
    updates = client.rollouts.follow(name, times.parse_duration(timeout) / times.SECOND if timeout else None)
    if as_json:
        print_json(last := deque(updates, maxlen=1)[0])
    else:
        last = rollout_display.follow(updates)
    raise typer.Exit(rollout_display.exit_code(last))
