"""What is settled before the server starts: its limits, and where it may listen."""

from ipaddress import ip_address

from emotune.errors import UserError
from emotune.settings import Count, Positive, Settings

TOKEN_VARIABLE = "EMOTUNE_TOKEN"


class Limits(Settings, frozen=True):
    max_megabytes: Positive = 50
    max_seconds: Positive = 600
    queue: Count = 64
    upload_seconds: Positive = 120


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_host(host: str, token: str | None) -> None:
    if not (token or is_loopback(host)):
        raise UserError(
            f"With host={host} other machines could use the model. "
            f"Set {TOKEN_VARIABLE} to a long secret that they must send, or leave out host=."
        )
