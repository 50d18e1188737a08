"""Bulk registration: one template applied to each line of a file in S3."""

import codecs
import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import msgspec
from fastapi import APIRouter
from sqlalchemy import insert, select, update
from starlette.responses import Response, StreamingResponse

from fleetward.aws import s3
from fleetward.aws.registration import Registration, Template, read_template
from fleetward.aws.shapes import MAX_PAGE, Caller, Json, PageSize, page_by_name, seconds
from fleetward.aws.tables import registration_reports as reports
from fleetward.aws.tables import registration_tasks as tasks
from fleetward.errors import FleetwardError, Forbidden, Invalid, NotFound, Unavailable
from fleetward.limits import Limit
from fleetward.settings import Settings
from fleetward.storage import Reader, Storage, Transaction
from fleetward.times import HOUR

INPUT_SIZE = Limit("registration_file_size", 256_000_000, "bytes in a bulk registration's input")
#: Other writes wait for these, and signing a certificate takes far longer than adding a thing.
LINES_AT_ONCE, CERTIFICATES_AT_ONCE = 500, 50
REPORT_PAGE = 1000

_LINE = msgspec.json.Decoder(dict[str, str | int | float | list[str]])


class RegistrationTasks:
    def __init__(self, storage: Storage, settings: Settings, registration: Registration) -> None:
        self._storage = storage
        self._state = storage.state
        self._settings = settings
        self._registration = registration
        self._input: tuple[str, list[bytes]] = ("", [])
        self._worker = storage.worker("aws-registration", self._work, 5)
        storage.worker("aws-registration-inputs", self._sweep, 600)

    def start_thing_registration_task(
        self, template_body: str, input_file_bucket: str, input_file_key: str, role_arn: str
    ) -> Json:
        read_template(template_body)
        content = s3.read_object(self._settings, input_file_bucket, input_file_key, INPUT_SIZE)
        task = str(uuid.uuid4())
        self._storage.objects.put(_input_key(task), [content])
        request = {
            "templateBody": template_body,
            "inputFileBucket": input_file_bucket,
            "inputFileKey": input_file_key,
            "roleArn": role_arn,
        }
        row = {
            "id": task,
            "status": "InProgress",
            "request": json.dumps(request),
            "lines": len(_lines(content)),
            "succeeded": 0,
            "failed": 0,
        }
        self._state.run(
            lambda tx: tx.execute(insert(tasks).values(**row, created_at=tx.now, updated_at=tx.now))
        )
        self._worker.wake()
        return {"taskId": task}

    def stop_thing_registration_task(self, task_id: str) -> None:
        self._state.run(lambda tx: _finish(tx, _get(tx, task_id).id, "Cancelled"))

    def describe_thing_registration_task(self, task_id: str) -> Json:
        with self._state.read() as db:
            task = _get(db, task_id)
        return {
            **json.loads(task.request),
            "taskId": task.id,
            "creationDate": seconds(task.created_at),
            "lastModifiedDate": seconds(task.updated_at),
            "status": task.status,
            "successCount": task.succeeded,
            "failureCount": task.failed,
            "percentageProgress": 100 * (task.succeeded + task.failed) // task.lines if task.lines else 100,
        }

    def list_thing_registration_tasks(
        self, next_token: str | None = None, max_results: PageSize = MAX_PAGE, status: str | None = None
    ) -> Json:
        with self._state.read() as db:
            ids = sorted(
                task
                for task, found in db.execute(select(tasks.c.id, tasks.c.status))
                if status in (None, found)
            )
        listed, token = page_by_name(ids, str, next_token, max_results)
        return {"taskIds": listed, "nextToken": token}

    def list_thing_registration_task_reports(
        self,
        caller: Caller,
        task_id: str,
        report_type: Literal["ERRORS", "RESULTS"],
        next_token: str | None = None,
        max_results: PageSize = MAX_PAGE,
    ) -> Json:
        with self._state.read() as db:
            task = _get(db, task_id)
        token = self._storage.secrets.encrypt(
            f"report {task.id} {report_type} {self._storage.clock() + HOUR}"
        )
        count = task.failed if report_type == "ERRORS" else task.succeeded
        links = [f"{caller.base_url}/registration-reports/{token}"] if count else []
        return {"resourceLinks": links, "reportType": report_type}

    def _work(self) -> bool:
        """Does some lines of the oldest task.

        Lines commit with their reports, so a restart goes on from there.
        """
        with self._state.read() as db:
            running = select(tasks).where(tasks.c.status == "InProgress").order_by(tasks.c.created_at)
            task = db.execute(running.limit(1)).first()
            if task is None:
                self._input = ("", [])
                return False
        if self._input[0] != task.id:
            with self._storage.objects.open(_input_key(task.id)) as file:
                self._input = (task.id, _lines(file.read()))
        template = read_template(json.loads(task.request)["templateBody"])
        certifies = any(each.type == "AWS::IoT::Certificate" for each in template.resources.values())
        first = task.succeeded + task.failed
        lines = self._input[1][first : first + (CERTIFICATES_AT_ONCE if certifies else LINES_AT_ONCE)]
        self._register(task.id, template, first, lines)
        if first + len(lines) >= task.lines:
            self._state.run(lambda tx: _finish(tx, task.id, "Completed"))
        return True

    def _sweep(self) -> None:
        """Deletes the inputs of tasks that have ended. A recent one's task may be about to be listed."""
        kept = self._storage.objects.list("registrations")
        old = {stored.key for stored in kept if stored.modified < self._storage.clock() - HOUR}
        with self._state.read() as db:
            running = db.execute(select(tasks.c.id).where(tasks.c.status == "InProgress")).scalars()
            old -= set(map(_input_key, running))
        for key in old:
            self._storage.objects.delete(key)

    def _register(self, task: str, template: Template, first: int, lines: list[bytes]) -> None:
        """Lines that fail together are halved, until each bad one stands alone."""

        def commit(kind: str, outcomes: Callable[[Transaction], Iterable[Json]], tx: Transaction) -> None:
            if _get(tx, task).status == "InProgress":
                _report(tx, task, first, kind, outcomes(tx))

        try:
            orders = [template.fill(_parameters(line)) for line in lines]
            self._state.run(
                partial(commit, "RESULTS", lambda tx: map(_result, self._registration.apply(tx, orders)))
            )
        except Unavailable:
            raise
        except FleetwardError as error:
            if half := len(lines) // 2:
                self._register(task, template, first, lines[:half])
                self._register(task, template, first + half, lines[half:])
            else:
                failure = {"errorMessage": error.message}
                self._state.run(partial(commit, "ERRORS", lambda _: [failure]))


def router(storage: Storage) -> APIRouter:
    routes = APIRouter()

    def lines(task: str, kind: str) -> Iterator[str]:
        last = -1
        while True:
            with storage.state.read() as db:
                wanted = select(reports.c.line, reports.c.report).where(
                    reports.c.task == task, reports.c.kind == kind, reports.c.line > last
                )
                rows = db.execute(wanted.order_by(reports.c.line).limit(REPORT_PAGE)).all()
            if not rows:
                return
            last = rows[-1].line
            yield "".join(f"{row.report}\n" for row in rows)

    @routes.get("/registration-reports/{token}")
    def download_report(token: str) -> Response:
        """The link is the credential, as a presigned one is."""
        with suppress(Invalid, ValueError):
            purpose, task, kind, expires_at = storage.secrets.decrypt(token).split()
            if purpose == "report" and int(expires_at) > storage.clock():
                return StreamingResponse(lines(task, kind), media_type="application/x-ndjson")
        raise Forbidden("this link is not valid, or has expired")

    return routes


def _input_key(task: str) -> str:
    return f"registrations/{task}"


def _lines(content: bytes) -> list[bytes]:
    return [line for line in content.removeprefix(codecs.BOM_UTF8).splitlines() if line.strip()]


def _parameters(line: bytes) -> Json:
    try:
        return _LINE.decode(line)
    except ValueError as error:
        raise Invalid(f"not a JSON object of parameters: {error}") from None


def _result(answer: Json) -> Json:
    return {
        "response": {"CertificatePem": answer.get("certificatePem"), "ResourceArns": answer["resourceArns"]}
    }


def _get(db: Reader, task: str) -> Any:
    if (row := db.execute(select(tasks).where(tasks.c.id == task)).first()) is None:
        raise NotFound(f"no registration task has the id {task!r}")
    return row


def _report(tx: Transaction, task: str, first: int, kind: str, outcomes: Iterable[Json]) -> None:
    rows = [
        (task, number, kind, msgspec.json.encode({"lineNumber": number + 1, **members}).decode())
        for number, members in enumerate(outcomes, first)
    ]
    tx.insert_rows(reports, rows, ("task", "line", "kind", "report"))
    count = tasks.c.failed if kind == "ERRORS" else tasks.c.succeeded
    tx.execute(
        update(tasks).where(tasks.c.id == task).values({count: count + len(rows), tasks.c.updated_at: tx.now})
    )


def _finish(tx: Transaction, task: str, status: str) -> None:
    tx.execute(
        update(tasks)
        .where(tasks.c.id == task, tasks.c.status == "InProgress")
        .values(status=status, updated_at=tx.now)
    )
