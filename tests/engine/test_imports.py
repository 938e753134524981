"""No module imports itself through others, whether for types alone or inside a function."""

from graphlib import TopologicalSorter

import grimp


def test_the_engine_has_no_circle_of_imports():
    graph = grimp.build_graph("engine", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "engine.grading.checks" in imports["engine.schema.spec"]
    TopologicalSorter(imports).prepare()  # This raises a CycleError that lists the circle.
