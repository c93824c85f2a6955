"""One table of the built-in models beside their peers, on photographs, cracks and nuclei.

python -m benchmarks.real_images [--data DIR]
"""

from benchmarks import cracks, nuclei, photographs
from benchmarks.common import data_parser, show

if __name__ == "__main__":
    data = data_parser(__doc__).parse_args().data
    show([row for benchmark in (photographs, cracks, nuclei) for row in benchmark.rows(data)])
