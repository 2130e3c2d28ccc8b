from plugins.module_utils._export.entries import ExportEntry, LeftOut
from plugins.module_utils._export.order import with_needs
from tests.support.objects import config_map, obj


def entry(name, brings=(), uses=()):
    objects = [config_map("c"), *(obj(f"{group}/v1", "Thing", "t") for group in uses)]
    return ExportEntry({"name": name, "namespace": "ns"}, objects=objects, crds=[f"things.{group}" for group in brings])


def test_a_chart_needs_the_entries_whose_crds_it_uses_but_never_in_a_circle():
    charts = [
        entry("a", brings=["a.io"], uses=["a.io", "b.io", "operator.io", "unknown.io"]),
        entry("b", brings=["b.io"], uses=["c.io"]),
        entry("c", brings=["c.io"], uses=["a.io"]),
        entry("d"),
    ]
    operators = [entry("a", brings=["operator.io"]), entry("unused", brings=["unused.io"]), LeftOut("x", "why")]
    ordered = with_needs({"operators": operators, "charts": charts})
    assert [each.options.get("needs") for each in ordered["charts"]] == [
        ["a-ns", "chart-b-ns"],
        ["chart-c-ns"],
        None,
        None,
    ]
    assert ["chart-a-ns" in str(each.notes) for each in ordered["charts"]] == [False, False, True, False]
    assert ordered["operators"] == operators
