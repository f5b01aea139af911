"""evlog: a flight recorder for coding agents. The names here are the whole public API."""

TYPE_CHECKING = False  # Importing typing would slow down every hook call.
if TYPE_CHECKING:
    from .commands.append import Event as Event
    from .commands.capture import Captured as Captured
    from .commands.checkpoints import ProofCheck as ProofCheck
    from .commands.checkpoints import check_proof as check_proof
    from .commands.compact import Compaction as Compaction
    from .commands.copies import load as load
    from .commands.copies import salvage as salvage
    from .commands.doctor import Check as Check
    from .commands.doctor import doctor as doctor
    from .commands.erase import Erasure as Erasure
    from .commands.handle import Log as Log
    from .commands.handle import open_log
    from .commands.importing import Imported as Imported
    from .commands.incident import Incident as Incident
    from .commands.objective import FrozenObjective as FrozenObjective
    from .commands.overview import SessionDetail as SessionDetail
    from .commands.pursue import Pursuit as Pursuit
    from .commands.receipts import ReceiptCheck as ReceiptCheck
    from .commands.receipts import check_receipt as check_receipt
    from .commands.setup import Setup as Setup
    from .commands.setup import setup as setup
    from .commands.signing import public_key as public_key
    from .commands.sources import SourceSummary as SourceSummary
    from .commands.status import Status as Status
    from .commands.team import FleetLog as FleetLog
    from .commands.team import Pushed as Pushed
    from .commands.team import fleet as fleet
    from .commands.team import pull as pull
    from .commands.tick import Tick as Tick
    from .commands.watch import Activity as Activity
    from .eventstore.errors import BadInput as BadInput
    from .eventstore.errors import Conflict as Conflict
    from .eventstore.errors import Error as Error
    from .eventstore.errors import Failure as Failure
    from .eventstore.errors import Refused as Refused
    from .eventstore.errors import Unknown as Unknown
    from .eventstore.salvage import Losses as Losses
    from .projections.audit import Audit as Audit
    from .projections.catalogue import ArchiveSummary as ArchiveSummary
    from .projections.context import Context as Context
    from .projections.conversation import Conversation as Conversation
    from .projections.progress import Progress as Progress
    from .projections.projection import Projection as Projection
    from .projections.projection import Record as Record
    from .projections.receipts import Verification as Verification
    from .projections.runs import Run as Run
    from .projections.search import Hit as Hit
    from .projections.sessions import SessionSummary as SessionSummary
    from .projections.sessions import TransferSummary as TransferSummary
    from .projections.stream import Fact as Fact
    from .projections.stream import State as State
    from .projections.stream import StreamType as StreamType
    from .projections.transcripts.view import Entry as Entry
    from .projections.transcripts.view import Oddity as Oddity
    from .projections.usage import UsageRow as UsageRow

    open = open_log
else:
    _MODULES = {
        "commands.append": ["Event"],
        "commands.capture": ["Captured"],
        "commands.handle": ["Log", "open"],
        "commands.importing": ["Imported"],
        "commands.incident": ["Incident"],
        "commands.objective": ["FrozenObjective"],
        "commands.overview": ["SessionDetail"],
        "commands.pursue": ["Pursuit"],
        "commands.receipts": ["ReceiptCheck", "check_receipt"],
        "commands.signing": ["public_key"],
        "commands.compact": ["Compaction"],
        "commands.doctor": ["Check", "doctor"],
        "commands.setup": ["Setup", "setup"],
        "commands.sources": ["SourceSummary"],
        "commands.tick": ["Tick"],
        "projections.context": ["Context"],
        "commands.checkpoints": ["ProofCheck", "check_proof"],
        "commands.copies": ["load", "salvage"],
        "commands.erase": ["Erasure"],
        "eventstore.salvage": ["Losses"],
        "commands.status": ["Status"],
        "projections.search": ["Hit"],
        "projections.usage": ["UsageRow"],
        "commands.team": ["FleetLog", "Pushed", "fleet", "pull"],
        "commands.watch": ["Activity"],
        "eventstore.errors": ["BadInput", "Conflict", "Error", "Failure", "Refused", "Unknown"],
        "projections.audit": ["Audit"],
        "projections.catalogue": ["ArchiveSummary"],
        "projections.conversation": ["Conversation"],
        "projections.projection": ["Projection", "Record"],
        "projections.progress": ["Progress"],
        "projections.receipts": ["Verification"],
        "projections.runs": ["Run"],
        "projections.sessions": ["SessionSummary", "TransferSummary"],
        "projections.stream": ["Fact", "State", "StreamType"],
        "projections.transcripts.view": ["Entry", "Oddity"],
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f".{_HOMES[name]}", __name__)
        value = globals()[name] = getattr(module, "open_log" if name == "open" else name)
        return value

    def __dir__():
        return __all__
