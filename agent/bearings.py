"""Where a bearing's fault frequencies come from: stated orders, geometry or the catalogue."""

import msgspec


class FaultOrders(msgspec.Struct, frozen=True):
    """Fault frequencies per turn of the shaft. `bsf` is the spin frequency, not twice it."""

    bpfo: float
    bpfi: float
    bsf: float
    ftf: float
