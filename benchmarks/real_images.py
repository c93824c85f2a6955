"""One table of the built-in models beside their peers, on photographs, cracks and nuclei.

python -m benchmarks.real_images [--data DIR]
"""

import argparse
from pathlib import Path

from benchmarks import cracks, nuclei, photographs

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    photographs.show([row for benchmark in (photographs, cracks, nuclei) for row in benchmark.rows(data)])
