"""The types that evlog returns, for annotations and `isinstance` only. Later versions may add fields."""

from .commands.capture import Captured
from .commands.checkpoints import ProofCheck
from .commands.compact import Compaction
from .commands.doctor import Check
from .commands.erase import Erasure
from .commands.importing import Imported
from .commands.incident import Incident
from .commands.objective import FrozenObjective
from .commands.overview import Note, SessionDetail
from .commands.problem import Problem
from .commands.pursue import Pursuit
from .commands.receipts import ReceiptCheck
from .commands.setup import Setup, SetupStep
from .commands.sources import SourceSummary
from .commands.status import Status
from .commands.team import FleetLog, Pushed
from .commands.tick import Tick
from .commands.watch import Activity
from .eventstore.salvage import Losses
from .projections.archive_view import Archive
from .projections.audit import Audit, Finding, KindSummary, StoryStep, Tombstone, Unfinished
from .projections.catalogue import ArchiveSummary
from .projections.context import Context
from .projections.progress import AttemptSummary, CriterionStanding, Progress
from .projections.receipts import Criterion, LogPosition, Verification
from .projections.runs import Run
from .projections.search import Hit
from .projections.sessions import SessionSummary, TransferSummary
from .projections.transcripts.view import Entry, Oddity
from .projections.usage import UsageRow

__all__ = [
    "Activity",
    "Archive",
    "ArchiveSummary",
    "AttemptSummary",
    "Audit",
    "Captured",
    "Check",
    "Compaction",
    "Context",
    "Criterion",
    "CriterionStanding",
    "Entry",
    "Erasure",
    "Finding",
    "FleetLog",
    "FrozenObjective",
    "Hit",
    "Imported",
    "Incident",
    "KindSummary",
    "LogPosition",
    "Losses",
    "Note",
    "Oddity",
    "Problem",
    "Progress",
    "ProofCheck",
    "Pursuit",
    "Pushed",
    "ReceiptCheck",
    "Run",
    "SessionDetail",
    "SessionSummary",
    "Setup",
    "SetupStep",
    "SourceSummary",
    "Status",
    "StoryStep",
    "Tick",
    "Tombstone",
    "TransferSummary",
    "Unfinished",
    "UsageRow",
    "Verification",
]
