"""What the messages about an NCCL call say of its ranks."""

from dataclasses import replace

from ..._contracts.nccl import NCCL
from ..finding import Finding
from .call_faults import CallFault


def _hint(x: CallFault) -> str | None:
    data = x.routine.family.data
    if x.fault.rule == "out-of-bounds":
        extent = data[x.name].rows.replace("RANKS", "the number of ranks")
        return f"{x.name} must hold {extent} elements of the datatype; the count is not in bytes"
    if x.fault.rule != "overlap":
        return None
    for name, other in (("sendbuff", "recvbuff"), ("recvbuff", "sendbuff")):
        if data[name].in_place:
            return f"to work in place, {name} must be {other} + rank * {data[name].rows} elements"
    return "to work in place, pass the same address as sendbuff and recvbuff"


def explained(x: CallFault, finding: Finding) -> Finding:
    if x.routine.library is not NCCL:
        return finding
    details = finding.details
    if x.record.ranks > 1 and x.numbers not in details:
        details = (*details, x.numbers)
    return replace(finding, hint=_hint(x) or finding.hint, details=details)
