"""Takes one job at a time through its steps. Each step is on disk before it begins, so that after a
power cut or a reboot the agent goes on where it was:

    download -> install -> [reboot] -> check -> report
                   '----------------------'--> roll back -> [reboot] -> report
"""

import json
import logging
import shutil
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fleetward.agent import download
from fleetward.agent.config import Config
from fleetward.agent.hooks import NEEDS_REBOOT, Hooks, Result
from fleetward.agent.jobs import Job, Jobs, Offer
from fleetward.agent.link import LONGEST_RETRY, Link, Rejected
from fleetward.agent.store import Store
from fleetward.errors import Invalid

log = logging.getLogger(__name__)

#: A step that takes the device down with it is not tried for ever.
ATTEMPTS = 3


@dataclass(frozen=True)
class Progress:
    job: Job
    step: str
    attempts: int = 0
    #: The boot in which a hook asked for a reboot. The step waits for another.
    boot: str | None = None
    status: str = "SUCCEEDED"
    reason: str = ""

    def then(self, step: str) -> "Progress":
        return replace(self, step=step, attempts=0, boot=None)

    def failed(self, reason: str, step: str = "report", status: str = "FAILED") -> "Progress":
        return replace(self.then(step), status=status, reason="; ".join(filter(None, [self.reason, reason])))


class Updater:
    def __init__(self, config: Config, link: Link, store: Store, hooks: Hooks) -> None:
        self._config, self._link, self._store, self._hooks = config, link, store, hooks
        self._jobs = Jobs(link, config.device)
        self._downloads = config.state / "downloads"
        self._news = threading.Event()
        link.subscribe(f"{self._jobs.topic}/notify-next", lambda _: self._news.set())
        link.on_connect.append(self._news.set)

    def run(self) -> None:
        if saved := self._store.get("update"):
            self._carry_out(Progress(**saved | {"job": Job(**saved["job"])}))
        while True:
            self._news.clear()
            try:
                job = self._jobs.next()
            except Rejected as refusal:
                log.error("the server refused to say what is next: %s", refusal)
                job = None
            if job:
                self._carry_out(Progress(job, "accept"))
                self._link.pause(self._config.first_retry / 10)
                continue
            for _ in range(round(self._config.check_in_every * 2)):
                self._link.pause(0)
                if self._news.wait(0.5):
                    break

    def _carry_out(self, progress: Progress) -> None:
        job = progress.job
        try:
            while progress.step != "done":
                self._await_reboot(progress)
                progress = replace(progress, attempts=progress.attempts + 1)
                self._store.set("update", asdict(progress))
                log.info("%s: %s", job.name, progress.step.replace("_", " "))
                progress = getattr(self, f"_{progress.step}")(progress)
        except Rejected as refusal:
            log.warning("%s was stopped by the server: %s", job.name, refusal)
            self._link.pause(self._config.first_retry)
        self._store.set("update", None)
        shutil.rmtree(self._downloads, ignore_errors=True)

    def _accept(self, progress: Progress) -> Progress:
        document = progress.job.document
        if "artifact" in document:
            step, hook = "download", "install"
        elif document.get("operation") == "roll_back":
            step, hook = "roll_back", "roll-back"
        else:
            step, hook = "run_job", "job"
        try:
            if not self._hooks.has(hook):
                raise Invalid(f"this device has no {hook} hook")
            if step == "download":
                self._check_signature(Offer.read(document["artifact"]))
        except Invalid as error:
            return progress.failed(error.message, status="REJECTED")
        self._jobs.progress(progress.job, step)
        return progress.then(step)

    def _check_signature(self, offer: Offer) -> None:
        keys = self._config.trusted_keys()
        if not keys:
            raise Invalid(f"this device trusts no signing key; put one in {self._config.keys}")
        verify = [sys.executable, "-P", "-m", "fleetward.agent.verify", offer.sha256, offer.signature]
        result = subprocess.run([*verify, *map(str, keys)], capture_output=True, text=True)
        if result.returncode:
            self._link.pause(0)
            raise Invalid(result.stderr.strip()[-500:] or "the signature could not be checked")

    def _download(self, progress: Progress) -> Progress:
        offer, file = self._offer(progress)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # A power cut can leave rubbish at the end of the file, so a mismatch earns one fresh start.
            for _ in range(2):
                self._fetch(progress.job, offer, file)
                if download.sha256_of(file) == offer.sha256:
                    break
                file.unlink()
            else:
                return progress.failed("the downloaded file does not match its SHA-256")
        except OSError as error:
            return progress.failed(f"the download cannot be stored: {error.strerror}")
        self._jobs.progress(progress.job, "install")
        return progress.then("install")

    def _fetch(self, job: Job, offer: Offer, file: Path) -> None:
        delay = self._config.first_retry
        while True:
            url = Offer.read(self._jobs.progress(job, "download")["artifact"]).url
            had = file.stat().st_size if file.exists() else 0
            try:
                return download.fetch(url, offer.size, file, self._config, self._link.stopping)
            except download.Interrupted as error:
                delay = (
                    self._config.first_retry if file.stat().st_size > had else min(2 * delay, LONGEST_RETRY)
                )
                log.warning("the download stopped (%s); going on in %g s", error, delay)
                self._link.pause(delay)

    def _install(self, progress: Progress) -> Progress:
        offer, file = self._offer(progress)
        if progress.attempts > ATTEMPTS:
            return progress.failed(f"the install was cut short {ATTEMPTS} times", "roll_back")
        if progress.attempts > 1 and not (file.exists() and download.sha256_of(file) == offer.sha256):
            return progress.failed("the install was cut short, and the file was damaged", "roll_back")
        return self._after(self._run("install", progress, str(file)), progress, "check", "roll_back")

    def _check(self, progress: Progress) -> Progress:
        if progress.attempts > ATTEMPTS:
            return progress.failed(f"the check was cut short {ATTEMPTS} times", "roll_back")
        if self._hooks.has("check") and (result := self._run("check", progress)).status:
            return progress.failed(result.problem, "roll_back")
        return progress.then("report")

    def _roll_back(self, progress: Progress) -> Progress:
        if not self._hooks.has("roll-back"):
            return progress.then("report")
        if progress.attempts > ATTEMPTS:
            return progress.failed(f"the roll-back was cut short {ATTEMPTS} times")
        return self._after(self._run("roll-back", progress), progress, "report", "report")

    def _run_job(self, progress: Progress) -> Progress:
        if progress.attempts > 1:
            return progress.failed("the job was cut short")
        return self._after(self._run("job", progress), progress, "report", "report")

    def _report(self, progress: Progress) -> Progress:
        log.info("%s: %s %s", progress.job.name, progress.status.lower(), progress.reason)
        self._jobs.finish(progress.job, progress.status, progress.reason)
        return progress.then("done")

    def _offer(self, progress: Progress) -> tuple[Offer, Path]:
        offer = Offer.read(progress.job.document["artifact"])
        return offer, self._downloads / offer.sha256 / offer.filename

    def _run(self, hook: str, progress: Progress, *arguments: str) -> Result:
        job = progress.job
        variables = {
            "FLEETWARD_ROLLOUT": job.name,
            "FLEETWARD_OPERATION": str(job.document.get("operation", "")),
        }
        if "artifact" in job.document:
            offer, _ = self._offer(progress)
            variables |= {
                f"FLEETWARD_{key.upper()}": getattr(offer, key) for key in ("part", "version", "sha256")
            }
        return self._hooks.run(hook, arguments, variables, json.dumps(job.document).encode())

    def _after(self, result: Result, progress: Progress, on_success: str, on_failure: str) -> Progress:
        if result.status == NEEDS_REBOOT:
            return replace(progress.then(on_success), boot=self._config.boot_id_file.read_text())
        return progress.failed(result.problem, on_failure) if result.status else progress.then(on_success)

    def _await_reboot(self, progress: Progress) -> None:
        if progress.boot is None or progress.boot != self._config.boot_id_file.read_text():
            return
        self._store.set("update", asdict(progress))
        log.info("%s: waiting for a reboot", progress.job.name)
        if self._hooks.has("reboot") and (result := self._hooks.run("reboot")).status:
            log.error("%s", result.problem)
        while True:
            self._link.pause(3600)
