"""The one owner of YAML on the server. It reads and writes JSON's values, and nothing else."""

from engine.formats.yaml_text.reading import lines_of, read_yaml
from engine.formats.yaml_text.writing import write_yaml

__all__ = ["lines_of", "read_yaml", "write_yaml"]
