import pytest
from campaign import CHOSEN_SEED, FULL, SEED
from crashing import Crasher
from simulation import PRELOAD, STEPS, Simulation


@pytest.mark.parametrize("offset", range(5 if FULL and not CHOSEN_SEED else 1))
def test_the_log_follows_the_model(cli, offset):
    seed = SEED + offset
    with Crasher(cli, PRELOAD) as crasher:
        simulation = Simulation(cli, crasher, seed)
        try:
            simulation.play(150 if FULL else len(STEPS))
        except Exception as error:
            error.add_note("\n".join([*simulation.trace[-30:], f"Repeat it: make soak SEED={seed}"]))
            raise
    print(f"SEED={seed} {dict(simulation.seen)}")
    assert simulation.seen["kills"]
