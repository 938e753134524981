from graphlib import TopologicalSorter

import grimp


def test_the_services_have_no_circle_of_imports():
    packages = ("workspaces", "assistants", "runs", "releases", "operations", "workers", "config")
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "runs.queue.leases" in imports["runs.queue.recovery"]
    TopologicalSorter(imports).prepare()  # This raises a CycleError that lists the circle.
