"""A cycle-approximate model of an NVLink/NVSwitch fabric, and a golden model for RTL.

`run` simulates a scenario. `Scoreboard` checks a device. The rest are the simulator's own blocks.

A flit is an int, the value of the RTL's vector. Calls also take cocotb's `LogicArray`, or bytes
with the vector's top byte first. Data is bytes, with the lowest address first.
"""

from nvlsim._native import (
    VERSION,
    Allocator,
    Crc,
    Decoder,
    Encoder,
    Link,
    OpenFabric,
    Protocol,
    Scoreboard,
    Scrambler,
    reduce,
    rs_decode,
    rs_encode,
    rules,
    systems,
)
from nvlsim.errors import CheckFailed, Error, InputError, PeerError, SettingWarning
from nvlsim.findings import Finding, Verdict
from nvlsim.packets import (
    BadCrc,
    Field,
    Idle,
    Malformed,
    Reading,
    ReplayRequest,
    ReplayStart,
    Status,
    Transaction,
)
from nvlsim.results import Result
from nvlsim.scenario import Scenario, run

__version__ = VERSION

__all__ = [
    "Allocator",
    "BadCrc",
    "CheckFailed",
    "Crc",
    "Decoder",
    "Encoder",
    "Error",
    "Field",
    "Finding",
    "Idle",
    "InputError",
    "Link",
    "Malformed",
    "OpenFabric",
    "PeerError",
    "Protocol",
    "Reading",
    "ReplayRequest",
    "ReplayStart",
    "Result",
    "Scenario",
    "Scoreboard",
    "Scrambler",
    "SettingWarning",
    "Status",
    "Transaction",
    "Verdict",
    "reduce",
    "rs_decode",
    "rs_encode",
    "rules",
    "run",
    "systems",
]
