# %% [markdown]
# # How large must a replay buffer be?
#
# A sender keeps each flit until it is acknowledged. A buffer smaller than the flits of one round
# trip should therefore cap the throughput, and a larger one should gain nothing. This study sweeps
# the buffer over three cable lengths. Run it as a script, or cell by cell in an editor.

# %%
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from matplotlib.figure import Figure

import nvlsim

PACKET_FLITS = 17
LATENCIES = [50, 100, 200]  # one way, in cycles
BUFFERS = [PACKET_FLITS * packets for packets in (2, 4, 8, 12, 16, 24, 32, 48)]

# A permutation has no contention, and deep input buffers keep credits out of the way.
scenario = nvlsim.Scenario.from_dict(
    {
        "system": "crossbar",
        "switch": {"ports": 4, "buffer_flits": 2048},
        "endpoint": {"buffer_flits": 2048},
        "workload": {
            "kind": "synthetic",
            "pattern": "shift",
            "load": 1.0,
            "packet_flits": PACKET_FLITS,
            "warmup_cycles": 5_000,
            "cycles": 50_000,
        },
    }
)


# %% [markdown]
# A run does not hold the GIL, so threads use every core.


# %%
def throughput(point: tuple[int, int]) -> float:
    latency, flits = point
    result = nvlsim.run(scenario, {"link.latency": f"{latency}cycles", "link.replay_flits": flits})
    return float(result.check().metrics["accepted_load"])


points = list(product(LATENCIES, BUFFERS))
with ThreadPoolExecutor() as pool:
    measured = dict(zip(points, pool.map(throughput, points), strict=True))

print("replay flits" + "".join(f"{latency:>6} cycles" for latency in LATENCIES))
for flits in BUFFERS:
    print(f"{flits:>12}" + "".join(f"{measured[latency, flits]:>13.3f}" for latency in LATENCIES))


# %% [markdown]
# The prediction is a window over a round trip. Besides the cable, that has the packet itself, which
# is acknowledged only when it is whole. The acknowledgement may then wait for a packet that is
# leaving in the other direction, as only a header can carry it. The ceiling is a little below 1,
# because packets are offered at random: it is what a buffer that never fills gives.

# %%
ceiling = throughput((LATENCIES[0], 1 << 13))


def predicted(latency: int, flits: int, wait: int) -> float:
    return min(ceiling, flits / (2 * latency + PACKET_FLITS + wait))


figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
sizes = range(BUFFERS[-1])
for latency in LATENCIES:
    loads = [measured[latency, flits] for flits in BUFFERS]
    (dots,) = axes.plot(BUFFERS, loads, "o", label=f"{latency} cycles")
    axes.plot(sizes, [predicted(latency, it, wait=0) for it in sizes], color=dots.get_color())
axes.set(xlabel="Replay buffer (flits)", ylabel="Throughput (flits per cycle)")
axes.set_title("Simulated (dots), and one buffer per round trip (lines)")
axes.legend(title="Link latency")
figure.savefig("replay_study.svg")

# %% [markdown]
# Every point lies between no wait and the longest, give or take 1% for the packets at the ends of
# the measurement. So a replay buffer needs the cable's round trip and three packets, and no more.

# %%
for (latency, flits), load in measured.items():
    least, most = predicted(latency, flits, 2 * PACKET_FLITS), predicted(latency, flits, 0)
    assert least - 0.01 <= load <= most + 0.01, (latency, flits, load)
print(f"All {len(measured)} points follow the round trip. The plot is replay_study.svg.")
