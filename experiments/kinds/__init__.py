"""Lists the kinds of experiment. A new one needs a file, a line here and a `KindName`."""

from experiments.kinds.base import Kind
from experiments.kinds.blame import Blame
from experiments.kinds.matrix import Matrix
from experiments.kinds.rules import Rules
from experiments.kinds.suggest import Suggest

KINDS: dict[str, Kind] = {
    "matrix": Matrix(),
    "rules": Rules(),
    "blame": Blame(),
    "suggest": Suggest(),
}
