"""The report as one HTML page that needs nothing else."""

import os
import re
from base64 import b64encode
from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup

from .redaction import Secrets
from .report import Report

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def redactor(enabled: bool) -> Callable[[str], str]:
    secrets = Secrets(os.environ)

    def clean(text: str) -> str:
        plain = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
        return secrets.redact(plain) if enabled else plain

    return clean


def _asset(name: str) -> str:
    return files(__package__).joinpath("report_page", name).read_text(encoding="utf-8")


def render(report: Report, made_at: str, redacted: bool) -> str:
    """Every value is escaped and cleaned in one place, and the page's policy allows only its own script."""
    clean, script = redactor(redacted), _asset("filter.js")
    moments = [at for lane in report.lanes for at in (lane.start, lane.end)]
    first, last = (datetime.fromisoformat(pick(moments, default=made_at)) for pick in (min, max))

    def along(at: str) -> float:
        return round(
            100 * (datetime.fromisoformat(at) - first).total_seconds() / ((last - first).total_seconds() or 1), 2
        )

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "\u2013" if value is None else clean(value) if type(value) is str else value,
    )
    environment.filters |= {
        "along": along,
        "time": lambda at: at and str(at)[:19].replace("T", " "),
        "number": lambda count: None if count is None else f"{count:,}",
        "words": lambda code: str(code).replace("_", " "),
        "base64": lambda text: Markup(b64encode(text.encode()).decode()),
    }
    return environment.from_string(_asset("report.html")).render(
        report=report,
        audit=report.audit,
        made_at=made_at,
        redacted=redacted,
        span=(first.isoformat(), last.isoformat()),
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
    )
