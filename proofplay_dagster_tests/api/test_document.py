"""Schemathesis sends right and wrong requests to every path, and holds each answer to the document."""

import os

import requests
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from proofplay_dagster.billing import closing
from proofplay_verify.months import Month

EXAMPLES = int(os.environ.get("PROOFPLAY_TEST_API_EXAMPLES", 4))  # Of each path.
# A made-up name is refused before any work, so each path is first asked with these.
KNOWN = {"order": "SODA", "month": "2026-10", "number": 1, "version": 1}


def test_every_answer_is_one_that_the_document_promises(network, api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Schemathesis keeps files in the working folder.
    import schemathesis  # It takes a second, which the other tests need not wait for.
    from schemathesis.specs.openapi import checks

    closing.close(network.warehouse, Month.parse("2026-10"), sync=lambda _: network.catch_up())
    document = schemathesis.openapi.from_dict(api.json("/openapi.json"))
    document.validate()
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    answered = set()
    with requests.Session() as session:
        session.trust_env = False
        send = {
            "session": session,
            "headers": {"Authorization": api.headers["Authorization"]},
            "timeout": 240,
        }

        def check(case):
            if case.call_and_validate(api.origin, checks=wanted, **send).status_code == 200:
                answered.add(case.operation.label)

        operations = [result.ok() for result in document.get_all_operations()]
        for operation in operations:
            check(
                operation.Case(path_parameters=known(operation.path_parameters), query=known(operation.query))
            )

            @seed(18)
            @settings(
                max_examples=EXAMPLES,
                deadline=None,
                database=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]))
            def fuzz(case):
                check(case)

            fuzz()
    reading = {operation.label for operation in operations if operation.method == "get"}
    assert reading - answered <= {"GET /api/v1/months/{month}/readiness"}  # It is for an open month.


def known(parameters):
    return {each.name: KNOWN[each.name] for each in parameters if each.name in KNOWN}
