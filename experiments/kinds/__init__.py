"""The kinds of experiment. A new one is a file here, a line below and a name in `KindName`."""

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
