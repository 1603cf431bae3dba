"""Run the benchmarks: ``python -m tests.benchmarks [topic ...]``. Each prints Markdown tables."""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ONLY_IF_NAMED = {"figure_survey"}  # it takes a quarter of an hour
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def main(wanted):
    topics = [m.name for m in pkgutil.iter_modules([str(HERE)]) if not m.name.startswith("_")]
    if unknown := set(wanted) - set(topics):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(topics)}.")
    for topic in wanted or [each for each in topics if each not in ONLY_IF_NAMED]:
        print(f"\n## {topic}\n", flush=True)
        # A process each, so that no benchmark runs in another's heap or thread pool.
        script = f"from tests.benchmarks.{topic} import main; main()"
        subprocess.run([sys.executable, "-c", script], env=os.environ | ONE_THREAD, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
