"""Sending through Apprise, which is imported on first use because it loads slowly."""

from typing import TYPE_CHECKING

from fleetward.alarms.digest import Message
from fleetward.alarms.lifecycle import Severity
from fleetward.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT_SECONDS = 30


def service_of(url: str) -> str:
    """The name of the service that `url` reaches, such as `Slack`. Refuses a URL that reaches none."""
    return str(_open(url)[0].service_name)


def send(url: str, message: Message) -> None:
    from apprise import NotifyFormat, NotifyType

    kind = NotifyType.FAILURE if message.severity.rank >= Severity.MAJOR.rank else NotifyType.WARNING
    result = _open(url).notify(
        title=message.title,
        body=message.body,
        notify_type=NotifyType.SUCCESS if message.good_news else kind,
        body_format=NotifyFormat.TEXT,  # so that Apprise escapes it for services that take HTML or Markdown
        timeout=_TIMEOUT_SECONDS,
    )
    if not result:
        raise Unavailable(" ".join(entry.message for entry in result.logs()) or "the service did not answer")


def _open(url: str) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    # Apprise would otherwise put links to its own logos, on the internet, into each message.
    asset = AppriseAsset(
        app_id="Fleetward", app_desc="Fleetward", app_url="", image_url_mask="", image_url_logo=""
    )
    services = Apprise(asset=asset)
    # The URL holds a secret, so no message repeats it.
    if not services.add(url) or len(services) != 1:
        raise Invalid(
            "the URL is not one Apprise URL; use for example mailtos://user:password@example.com, "
            "a Slack or Teams webhook address, or jsons://host/path for a webhook of your own"
        )
    return services
