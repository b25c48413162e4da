"""The parser keeps its score on the recorded replies of the `canitoolcall` package."""

from canitoolcall.fixtures import load_families, load_fixtures

from benchmarks.tool_calls.cases import judge


def test_no_fewer_recorded_replies_are_read_rightly_than_the_docs_say():
    families = load_families()
    statuses = [judge(case, families[case.family], None)[0] for case in load_fixtures()]
    assert statuses.count("pass") + statuses.count("soft_pass") >= 466
