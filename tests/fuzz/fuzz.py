"""Coverage-guided fuzzing, which needs atheris: python tests/fuzz/fuzz.py TARGET FOLDER [libFuzzer's options]

The corpus grows in FOLDER/TARGET, and an input that fails is saved beside it.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evlog"]):
    from fuzz_targets import TARGETS

if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
target, seeds = TARGETS[sys.argv[1]]
corpus = Path(sys.argv[2], sys.argv[1])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
defaults = ["-max_total_time=600", "-timeout=60", "-print_final_stats=1", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], str(corpus), *defaults, *sys.argv[3:]], target)
atheris.Fuzz()
